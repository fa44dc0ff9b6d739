"""The kernels of the batch update: one pass over the non-zero counts, with φ never stored."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from torchmep.backends.counts import Rows
from torchmep.backends.numba.rows import four_rows, row_width
from torchmep.backends.numba.simd import (
    NARROW,
    aligned_zeros,
    full,
    is_single,
    item,
    lane_count,
    lanes,
    largest,
    load,
    load_first,
    load_four,
    load_narrow,
    maximum,
    prefetch,
    store,
    store_first,
    store_narrow,
    store_totals,
    total,
    transpose_square,
    where_less,
)
from torchmep.backends.numba.special import digamma, exp, log
from torchmep.backends.numba.weights import store_document_weights
from torchmep.core.jit import inline, kernel

_WEIGHED_TOGETHER = 32  # documents


class Tiling(NamedTuple):
    """Documents go in blocks, and a block's words in panels, so that the rows in use stay in cache."""

    documents: int
    entries: int  # unless one document has more
    words: int


class Table(NamedTuple):
    """(words, topics). A last few topics stand apart, where they would otherwise pad a row by a cache line."""

    body: NDArray[Any]  # rows of whole vectors
    tail: NDArray[Any]  # rows of `NARROW` numbers, or no rows

    @classmethod
    def of(cls, words: int, topics: int, dtype: np.dtype[Any], may_part: bool) -> Self:
        rest = topics % lane_count(dtype)
        is_parted = may_part and 0 < rest <= NARROW and rest < topics
        tail = aligned_zeros(1, words * NARROW, dtype).reshape(-1, NARROW)[: words * is_parted]
        return cls(aligned_zeros(words, topics - rest * is_parted, dtype), tail)


class BatchScratch(NamedTuple):
    sums: Table  # Σ_d (c / z) · proportions
    proportions: NDArray[Any]  # of a block's documents
    mixed: NDArray[Any]  # their Σ_v (c / z) · weights
    tokens: NDArray[Any]  # the block's c
    ratios: NDArray[Any]  # its z, and then its c / z
    cursors: NDArray[np.int64]  # each document's first entry in the next panel

    @classmethod
    def of(cls, sums: Table, topics: int, longest: int, tiling: Tiling) -> Self:
        dtype = sums.body.dtype
        tokens, ratios = aligned_zeros(2, max(longest, tiling.entries) + lane_count(dtype), dtype)
        return cls(
            sums=sums,
            proportions=aligned_zeros(tiling.documents + 1, topics, dtype),
            mixed=aligned_zeros(tiling.documents, topics, dtype),
            tokens=tokens,
            ratios=ratios,
            cursors=np.empty(tiling.documents, np.int64),
        )


@inline
def _times_log(expected: Any, weight: Any) -> Any:
    """`expected` is 0 wherever `weight` is."""
    return expected * log(maximum(weight, 1e-35 if is_single(weight) else 1e-200))


@inline
def _next_run(rows: Rows, first: int, index: int, limit: int, words: int, cursors: Any) -> tuple[int, int]:
    """The start and stop of a document's entries in the panel that ends at the word `limit`."""
    end = item(rows.starts, first + index + 1)
    start = stop = item(cursors, index)
    if limit >= words:
        cursors[index] = item(rows.starts, first + index)
        return start, end
    while stop < end and item(rows.words, stop) < limit:
        stop += 1
    cursors[index] = stop
    return start, stop


@inline
def _load_part(table: Table, word: int, k: int) -> Any:
    width = table.body.shape[1]
    return load(table.body, word * width + k) if k < width else load_narrow(table.tail, word * NARROW)


@inline
def _store_part(table: Table, word: int, k: int, value: Any) -> None:
    if k < table.body.shape[1]:
        store(table.body, word * table.body.shape[1] + k, value)
    else:
        store_narrow(table.tail, word * NARROW, value)


@inline
def _store_normalisers(
    words: Any, run: tuple[int, int], base: int, weights: Table, at: int, width: int, scratch: BatchScratch
) -> None:
    """z_j = weights[word_j] · proportions. Words go four at a time, so up to three more are written."""
    body, tail, j = weights.body, weights.tail, run[0]
    while j < run[1]:
        row_a, row_b, row_c, row_d = four_rows(words, j, width)
        a = b = c = d = full(body, 0.0)
        k = 0
        while k < width:
            proportion = load(scratch.proportions, at + k)
            a += load(body, row_a + k) * proportion
            b += load(body, row_b + k) * proportion
            c += load(body, row_c + k) * proportion
            d += load(body, row_d + k) * proportion
            k += lanes(body)
        if len(tail):
            row_a, row_b, row_c, row_d = four_rows(words, j, NARROW)
            proportion = load(scratch.proportions, at + width)
            a += load_narrow(tail, row_a) * proportion
            b += load_narrow(tail, row_b) * proportion
            c += load_narrow(tail, row_c) * proportion
            d += load_narrow(tail, row_d) * proportion
        store_totals(scratch.ratios, j - base, a, b, c, d)
        j += 4


@inline
def _spread(
    words: Any, run: tuple[int, int], base: int, weights: Table, at: int, width: int, scratch: BatchScratch
) -> None:
    """mixed += Σ_j ratio_j · weights[word_j], and sums[word_j] += ratio_j · proportions.

    The last four words may reach past the run, and count as 0 there.
    """
    (body, tail), (sums, tail_sums), mixed, j = weights, scratch.sums, scratch.mixed, run[0]
    while j < run[1]:
        row_a, row_b, row_c, row_d = four_rows(words, j, width)
        tail_a, tail_b, tail_c, tail_d = four_rows(words, j, NARROW)
        a, b, c, d = load_four(scratch.ratios, j - base, run[1] - j)
        k = 0
        while k < width:
            proportion = load(scratch.proportions, at + k)
            first = load(body, row_a + k) * a + load(body, row_b + k) * b
            second = load(body, row_c + k) * c + load(body, row_d + k) * d
            store(mixed, at + k, load(mixed, at + k) + (first + second))
            store(sums, row_a + k, load(sums, row_a + k) + proportion * a)
            store(sums, row_b + k, load(sums, row_b + k) + proportion * b)
            store(sums, row_c + k, load(sums, row_c + k) + proportion * c)
            store(sums, row_d + k, load(sums, row_d + k) + proportion * d)
            k += lanes(body)
        if len(tail):
            proportion = load(scratch.proportions, at + width)
            first = load_narrow(tail, tail_a) * a + load_narrow(tail, tail_b) * b
            second = load_narrow(tail, tail_c) * c + load_narrow(tail, tail_d) * d
            store(mixed, at + width, load(mixed, at + width) + (first + second))
            store_narrow(tail_sums, tail_a, load_narrow(tail_sums, tail_a) + proportion * a)
            store_narrow(tail_sums, tail_b, load_narrow(tail_sums, tail_b) + proportion * b)
            store_narrow(tail_sums, tail_c, load_narrow(tail_sums, tail_c) + proportion * c)
            store_narrow(tail_sums, tail_d, load_narrow(tail_sums, tail_d) + proportion * d)
        j += 4


@inline
def _store_ratios(
    rows: Rows, block: tuple[int, int], with_entropy: bool, lost: Any, scratch: BatchScratch
) -> float:
    """Turn each z into c / z, or into 0 in a document where one has underflowed. Returns Σ c log z, if asked."""
    tokens, ratios, base = scratch.tokens, scratch.ratios, item(rows.starts, block[0])
    entries, floor = item(rows.starts, block[1]) - base, 1e-20 if is_single(ratios) else 1e-130
    for j in range(entries):
        tokens[j] = item(rows.counts, base + j)
    store(tokens, entries, 0.0)
    store(ratios, entries, 1.0)
    underflow = full(ratios, 0.0)
    for j in range(0, entries, lanes(ratios)):
        underflow = where_less(load(ratios, j), floor, 1.0, underflow)
    if largest(underflow):
        for document in range(block[0], block[1]):
            start, stop = item(rows.starts, document) - base, item(rows.starts, document + 1) - base
            for j in range(start, stop):
                lost[document] |= ratios[j] < floor
            if lost[document]:
                for j in range(start, stop):
                    tokens[j], ratios[j] = 0, 1
    logs = 0.0
    for part in range(0, entries, 512):
        partial = full(ratios, 0.0)
        for j in range(part, min(part + 512, entries), lanes(ratios)):
            if with_entropy:
                partial += load(tokens, j) * log(load(ratios, j))
            store(ratios, j, load(tokens, j) / load(ratios, j))
        logs += total(partial)
    return logs


@kernel
def assign_documents(
    rows: Rows,
    span: tuple[int, int],
    tiling: Tiling,
    weights: Table,
    gamma: Any,
    prior: Any,
    with_entropy: bool,
    lost: Any,
    scratch: BatchScratch,
    unrolled: Any,
) -> float:
    """Update those documents' γ, and add Σ_d (c / z) · proportions to each word's row of `sums`.

    A document in which a z underflows is left as it was, and marked in `lost`. Returns the others' part of
    φ's entropy, if asked.
    """
    starts, proportions, mixed, ratios = rows.starts, scratch.proportions, scratch.mixed, scratch.ratios
    words, topics, body_width = len(weights.body), gamma.shape[1], row_width(weights.body, unrolled)
    width = body_width + lanes(ratios) * (len(weights.tail) > 0)
    entropy, last, cursors = 0.0, span[0], scratch.cursors
    while last < span[1]:
        first, last, base = last, last + 1, item(starts, last)
        while (
            last < min(span[1], first + tiling.documents) and item(starts, last + 1) <= base + tiling.entries
        ):
            last += 1
        size = last - first
        for index in range(0, size, _WEIGHED_TOGETHER):
            some = min(_WEIGHED_TOGETHER, size - index)
            store_document_weights(gamma, (first + index) * topics, some, topics, proportions[index:], width)
        for index in range(size):
            cursors[index] = item(starts, first + index)

        for limit in range(tiling.words, words + tiling.words, tiling.words):
            for index in range(size):
                run = _next_run(rows, first, index, limit, words, cursors)
                # What is written past the run may fall on an earlier panel's.
                after = load(ratios, run[1] - base) if limit > tiling.words else full(ratios, 0.0)
                _store_normalisers(rows.words, run, base, weights, index * width, body_width, scratch)
                if limit > tiling.words:
                    store(ratios, run[1] - base, after)
        entropy += _store_ratios(rows, (first, last), with_entropy, lost, scratch)
        for limit in range(tiling.words, words + tiling.words, tiling.words):
            for index in range(size):
                run = _next_run(rows, first, index, limit, words, cursors)
                _spread(rows.words, run, base, weights, index * width, body_width, scratch)

        for index in range(size):
            if lost[first + index]:
                continue
            partial = full(mixed, 0.0)
            for k in range(0, width, lanes(mixed)):
                proportion = load(proportions, index * width + k)
                expected = load(mixed, index * width + k) * proportion
                store(mixed, index * width + k, 0.0)
                store_first(gamma, (first + index) * topics + k, topics - k, expected + load(prior, k))
                if with_entropy:
                    partial += _times_log(expected, proportion)
            if with_entropy:
                entropy -= total(partial)
    return entropy


@kernel
def weigh_words(lam: Any, span: tuple[int, int], log_rates: Any, weights: Table, squares: Any) -> None:
    """exp(E log β) of those words, each scaled so that its largest is 1. `lam` is (topics, words).

    A vector holds one topic of several words, so that none of its lanes is padding.
    """
    (topics, words), step = lam.shape, lanes(lam)
    for word in range(span[0], span[1], step):
        shift = top = full(lam, -1e38)
        for k in range(topics):
            prefetch(lam, k * words + word + 2 * step)
            value = digamma(load_first(lam, k * words + word, span[1] - word, 1.0))
            store(squares, k * step, value)
            shift = maximum(shift, value)
        for k in range(topics):  # the first shift keeps the rates' digits where ψ(λ) is huge in every topic
            value = load(squares, k * step) - shift - item(log_rates, k)
            store(squares, k * step, value)
            top = maximum(top, value)
        for k in range(topics):
            store(squares, k * step, exp(load(squares, k * step) - top))
        for k in range(topics, len(squares)):
            store(squares, k * step, 0.0)
        for k in range(0, topics, step):
            transpose_square(squares[k:])
            for i in range(min(step, span[1] - word)):
                _store_part(weights, word + i, k, load(squares, (k + i) * step))


@kernel
def move_sums(source: Table, span: tuple[int, int], topics: int, target: Table) -> None:
    """Add those words' rows of `source` to `target`, and clear them."""
    for word in range(span[0], span[1]):
        for k in range(0, topics, lanes(source.body)):
            _store_part(target, word, k, _load_part(target, word, k) + _load_part(source, word, k))
            _store_part(source, word, k, 0.0)


@kernel
def finish_words(
    weights: Table, sums: Table, span: tuple[int, int], eta: float, with_entropy: bool, lam: Any, square: Any
) -> float:
    """Write those words' new λ, and clear their `sums`. Returns their part of φ's entropy, if asked.

    `lam` is (topics, words), or (words, topics) if `square` is empty.
    """
    topics, step, entropy = len(lam) if len(square) else lam.shape[1], lanes(lam), 0.0
    for word in range(span[0], span[1], step):
        partial = full(lam, 0.0)
        for k in range(0, topics, step):
            for i in range(min(step, span[1] - word)):
                weight = _load_part(weights, word + i, k)
                expected = weight * _load_part(sums, word + i, k)
                _store_part(sums, word + i, k, 0.0)
                if with_entropy:
                    partial += _times_log(expected, weight)
                if len(square):
                    store(square, i * step, expected + eta)
                else:
                    store_first(lam, (word + i) * topics + k, topics - k, expected + eta)
            if len(square):
                transpose_square(square)
                for i in range(min(step, topics - k)):
                    store_first(lam, (k + i) * lam.shape[1] + word, span[1] - word, load(square, i * step))
        entropy -= total(partial)
    return entropy
