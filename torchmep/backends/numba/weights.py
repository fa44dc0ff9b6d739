"""exp(E[log p]) for words and documents, each row scaled so that its largest weight is 1."""

from typing import Any

from torchmep.backends.numba.simd import (
    full,
    is_single,
    lanes,
    largest,
    load,
    load_first,
    maximum,
    store,
    store_first,
    where_less,
)
from torchmep.backends.numba.special import digamma, exp
from torchmep.core.jit import inline, kernel

_PADDING = 1e-30  # a parameter whose weight is 0


@inline
def _store_digammas(source: Any, start: int, count: int, target: Any, at: int) -> Any:
    top = full(target, -1e38)
    for k in range(0, count, lanes(target)):
        value = digamma(load_first(source, start + k, count - k, _PADDING))
        store(target, at + k, value)
        top = maximum(top, value)
    return largest(top)


@inline
def _subtract(target: Any, at: int, width: int, amount: Any) -> None:
    for k in range(0, width, lanes(target)):
        store(target, at + k, load(target, at + k) - amount)


@inline
def _exponentiate(target: Any, at: int, size: int) -> None:
    # Apart from the digammas, so that the long chains of neighbouring rows overlap.
    for k in range(at, at + size, lanes(target)):
        store(target, k, exp(load(target, k)))


@inline
def store_document_weights(gamma: Any, start: int, rows: int, topics: int, target: Any, width: int) -> None:
    """`target` needs a spare row. The digammas are taken unpadded, where no lane is wasted."""
    size, step = rows * topics, lanes(target)
    packed = rows * width + width - size  # far enough along that no padded row overtakes it
    for k in range(0, size, step):
        store_first(target, packed + k, size - k, digamma(load_first(gamma, start + k, size - k, 1.0)))
    for row in range(rows):
        top = full(target, -1e38)
        for k in range(0, width, step):
            top = maximum(top, load_first(target, packed + row * topics + k, topics - k, -1e30))
        highest = largest(top)
        for k in range(0, width, step):
            value = load_first(target, packed + row * topics + k, topics - k, -1e30)
            store(target, row * width + k, value - highest)
    _exponentiate(target, 0, rows * width)


@inline
def store_row_weights(gamma: Any, count: int, target: Any) -> None:
    _subtract(target, 0, count, _store_digammas(gamma, 0, count, target, 0))
    _exponentiate(target, 0, count)


@inline
def store_ratios(counts: Any, start: int, count: int, normalisers: Any) -> bool:
    """Turn each normaliser z into c / z. False if one has underflowed."""
    floor = 1e-20 if is_single(counts) else 1e-130
    underflow = full(counts, 0.0)
    for j in range(0, count, lanes(counts)):
        z = load_first(normalisers, j, count - j, 1.0)
        underflow = where_less(z, floor, 1.0, underflow)
        store(normalisers, j, load_first(counts, start + j, count - j, 0.0) / z)
    return largest(underflow) == 0


@kernel
def store_word_weights(lam: Any, words: int, topics: int, log_rates: Any, weights: Any) -> None:
    """`lam` is (words, topics or wider), and may be `weights` itself."""
    width = weights.shape[1]
    for block in range(0, words, 32):
        for word in range(block, min(block + 32, words)):
            at = word * width
            # The first shift keeps the rates' digits where ψ(λ) is huge in every topic.
            shift = _store_digammas(lam, word * lam.shape[1], topics, weights, at)
            top = full(weights, -1e38)
            for k in range(0, width, lanes(weights)):
                value = load(weights, at + k) - shift - load(log_rates, k)
                store(weights, at + k, value)
                top = maximum(top, value)
            _subtract(weights, at, width, largest(top))
        _exponentiate(weights, block * width, (min(block + 32, words) - block) * width)
