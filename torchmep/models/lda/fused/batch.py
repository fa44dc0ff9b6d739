"""The batch update: one pass over the non-zero counts, with φ never stored."""

from typing import Any

from torchmep.kernels.jit import inline, kernel
from torchmep.kernels.rows import four_rows, row_dots, row_width
from torchmep.kernels.simd import full, item, lanes, load, load_first, maximum, store, store_first, total
from torchmep.kernels.special import log
from torchmep.models.lda.fused.weights import store_document_weights, store_ratios


@inline
def _times_log(expected: Any, weight: Any) -> Any:
    return expected * log(maximum(weight, 1e-200))  # `expected` is 0 wherever `weight` is


@inline
def _spread(
    words: Any,
    start: int,
    count: int,
    ratios: Any,
    weights: Any,
    proportions: Any,
    at: int,
    width: int,
    sums: Any,
    mixed: Any,
) -> None:
    """mixed += Σ_j ratio_j · weights[word_j], and sums[word_j] += ratio_j · proportions.

    Words go four at a time. The last four may run into the next document, where the ratios are 0.
    """
    j = 0
    while j < count:
        row_a, row_b, row_c, row_d = four_rows(words, start + j, width)
        a, b, c, d = item(ratios, j), item(ratios, j + 1), item(ratios, j + 2), item(ratios, j + 3)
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

    A document whose z underflows is left as it was, and marked in `lost`. Returns the documents'
    part of φ's entropy, in float64 only.
    """
    topics, width, step = gamma.shape[1], row_width(weights, unrolled), lanes(weights)
    entropy = 0.0
    for block in range(0, len(gamma), len(proportions)):
        size = min(len(proportions), len(gamma) - block)
        for i in range(size):
            store_document_weights(gamma, (block + i) * topics, topics, proportions, i * width)
        partial = full(weights, 0.0)
        for i in range(size):
            document = block + i
            start = starts[document]
            count = starts[document + 1] - start
            row_dots(weights, width, words, start, count, proportions, i * width, width, ratios)
            log_likelihood = full(weights, 0.0)
            if with_entropy:
                for j in range(0, count, step):
                    z = load_first(ratios, j, count - j, 1.0)
                    log_likelihood += _times_log(load_first(counts, start + j, count - j, 0.0), z)
            lost[document] = not store_ratios(counts, start, count, ratios)
            if lost[document]:
                continue
            partial += log_likelihood
            _spread(words, start, count, ratios, weights, proportions, i * width, width, sums, mixed)
            for k in range(0, width, step):
                proportion = load(proportions, i * width + k)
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
