"""The batch update: one pass over the non-zero counts, with φ never stored."""

from typing import Any

from torchmep.kernels.jit import inline, kernel
from torchmep.kernels.rows import four_rows, row_dots, row_width
from torchmep.kernels.simd import (
    full,
    item,
    lanes,
    load,
    load_first,
    load_four,
    maximum,
    store,
    store_first,
    total,
)
from torchmep.kernels.special import log
from torchmep.models.lda.fused.weights import store_document_weights, store_ratios

BLOCK_DOCUMENTS = 32
BLOCK_ENTRIES = 256  # unless one document has more


@inline
def _times_log(expected: Any, weight: Any) -> Any:
    return expected * log(maximum(weight, 1e-200))  # `expected` is 0 wherever `weight` is


@inline
def _spread(
    words: Any,
    start: int,
    count: int,
    ratios: Any,
    first_ratio: int,
    weights: Any,
    proportions: Any,
    at: int,
    width: int,
    sums: Any,
    mixed: Any,
) -> None:
    """mixed += Σ_j ratio_j · weights[word_j], and sums[word_j] += ratio_j · proportions.

    Words go four at a time. The last four may run into the next document, and count as 0 there.
    """
    j = 0
    while j < count:
        row_a, row_b, row_c, row_d = four_rows(words, start + j, width)
        a, b, c, d = load_four(ratios, first_ratio + j, count - j)
        k = 0
        while k < width:
            proportion = load(proportions, at + k)
            first = load(weights, row_a + k) * a + load(weights, row_b + k) * b
            second = load(weights, row_c + k) * c + load(weights, row_d + k) * d
            store(mixed, k, load(mixed, k) + (first + second))
            store(sums, row_a + k, load(sums, row_a + k) + proportion * a)
            store(sums, row_b + k, load(sums, row_b + k) + proportion * b)
            store(sums, row_c + k, load(sums, row_c + k) + proportion * c)
            store(sums, row_d + k, load(sums, row_d + k) + proportion * d)
            k += lanes(weights)
        j += 4


@kernel
def assign_documents(
    starts: Any,
    words: Any,
    counts: Any,
    weights: Any,
    gamma: Any,
    alpha: float,
    with_entropy: bool,
    sums: Any,
    lost: Any,
    proportions: Any,
    ratios: Any,
    mixed: Any,
    unrolled: Any,
) -> float:
    """Update γ, and add Σ_d (c / z) · proportions to each word's row of `sums`.

    Documents go in blocks, so that the work of short ones overlaps. A block in which a z underflows is
    left as it was, and marked in `lost`. Returns the documents' part of φ's entropy, in float64 only.
    """
    topics, width, step = gamma.shape[1], row_width(weights, unrolled), lanes(weights)
    entropy, last = 0.0, 0
    while last < len(gamma):
        first, last, base = last, last + 1, item(starts, last)
        while (
            last < min(len(gamma), first + BLOCK_DOCUMENTS) and item(starts, last + 1) <= base + BLOCK_ENTRIES
        ):
            last += 1
        entries = item(starts, last) - base
        store_document_weights(gamma, first * topics, last - first, topics, proportions, width)
        for document in range(first, last):
            start, at = item(starts, document), (document - first) * width
            count = item(starts, document + 1) - start
            row_dots(weights, width, words, start, count, proportions, at, width, ratios, start - base)
        partial = full(weights, 0.0)
        if with_entropy:
            for j in range(0, entries, step):
                z = load_first(ratios, j, entries - j, 1.0)
                partial += _times_log(load_first(counts, base + j, entries - j, 0.0), z)
        if not store_ratios(counts, base, entries, ratios):
            for document in range(first, last):
                lost[document] = True
            continue
        for document in range(first, last):
            start, at = item(starts, document), (document - first) * width
            count = item(starts, document + 1) - start
            _spread(words, start, count, ratios, start - base, weights, proportions, at, width, sums, mixed)
            for k in range(0, width, step):
                proportion = load(proportions, at + k)
                expected = load(mixed, k) * proportion
                store(mixed, k, 0.0)
                store_first(gamma, document * topics + k, topics - k, expected + alpha)
                if with_entropy:
                    partial -= _times_log(expected, proportion)
        entropy += total(partial)
    return entropy


@kernel
def finish_words(weights: Any, sums: Any, eta: float, with_entropy: bool) -> float:
    """Turn `weights` into the new λ and clear `sums`. Returns the words' part of φ's entropy."""
    entropy = 0.0
    for block in range(0, weights.size, 2048):
        partial = full(weights, 0.0)
        for at in range(block, min(block + 2048, weights.size), lanes(weights)):
            weight = load(weights, at)
            expected = weight * load(sums, at)
            store(weights, at, expected + eta)
            store(sums, at, 0.0)
            if with_entropy:
                partial -= _times_log(expected, weight)
        entropy += total(partial)
    return entropy
