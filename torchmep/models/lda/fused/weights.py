"""exp(E[log p]) for words and documents, each row scaled so that its largest weight is 1."""

from typing import Any

from torchmep.kernels.jit import inline, kernel
from torchmep.kernels.simd import (
    full,
    is_single,
    lanes,
    largest,
    load,
    load_first,
    maximum,
    store,
    store_first,
    transpose_square,
    where_less,
)
from torchmep.kernels.special import digamma, exp

_PADDING = 1e-30  # a parameter whose weight is 0
_PANEL = 64  # rows and columns transposed together, so that both sides stay in cache


@inline
def _store_digammas(source: Any, start: int, count: int, target: Any, at: int) -> Any:
    top = full(target, -1e38)
    for k in range(0, count, lanes(target)):
        value = digamma(load_first(source, start + k, count - k, _PADDING))
        store(target, at + k, value)
        top = maximum(top, value)
    return largest(top)


@inline
def _exponentiate(target: Any, at: int, count: int, top: Any) -> None:
    for k in range(0, count, lanes(target)):
        store(target, at + k, exp(load(target, at + k) - top))


@inline
def store_document_weights(gamma: Any, start: int, count: int, target: Any, at: int) -> None:
    _exponentiate(target, at, count, _store_digammas(gamma, start, count, target, at))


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
def store_word_weights(lam: Any, words: int, topics: int, log_totals: Any, weights: Any) -> None:
    """`lam` is (words, topics or wider), and may be `weights` itself."""
    width = weights.shape[1]
    for block in range(0, words, 32):
        # Short loops over a block let the long chains of neighbouring words overlap.
        for word in range(block, min(block + 32, words)):
            at = word * width
            # The first shift keeps the totals' digits where ψ(λ) is huge in every topic.
            shift = _store_digammas(lam, word * lam.shape[1], topics, weights, at)
            top = full(weights, -1e38)
            for k in range(0, width, lanes(weights)):
                value = load(weights, at + k) - shift - load(log_totals, k)
                store(weights, at + k, value)
                top = maximum(top, value)
            highest = largest(top)
            for k in range(0, width, lanes(weights)):
                store(weights, at + k, load(weights, at + k) - highest)
        _exponentiate(weights, block * width, (min(block + 32, words) - block) * width, 0.0)


@kernel
def transpose(source: Any, rows: int, columns: int, target: Any, square: Any) -> None:
    """target[:columns, :rows] = source[:rows, :columns].T"""
    size = lanes(source)
    for panel_row in range(0, rows, _PANEL):
        for panel_column in range(0, columns, _PANEL):
            for row in range(panel_row, min(panel_row + _PANEL, rows), size):
                for column in range(panel_column, min(panel_column + _PANEL, columns), size):
                    for i in range(min(size, rows - row)):
                        at = (row + i) * source.shape[1] + column
                        store(square, i * size, load_first(source, at, columns - column, 0.0))
                    transpose_square(square)
                    for i in range(min(size, columns - column)):
                        at = (column + i) * target.shape[1] + row
                        store_first(target, at, rows - row, load(square, i * size))
