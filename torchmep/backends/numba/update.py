"""One bead's update. Its parts depend on the corpus alone and are summed in order, so threads cannot change it."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from torchmep.backends.counts import Rows, SparseCounts
from torchmep.backends.numba import batch
from torchmep.backends.numba.batch import BatchScratch, Table, Tiling
from torchmep.backends.numba.simd import aligned_zeros, lane_count, padded, unrolling
from torchmep.backends.numba.weights import store_word_weights
from torchmep.backends.protocol import Item, Shapes
from torchmep.backends.torch import assignments
from torchmep.core.threads import spans, thread_count, thread_map

Span = tuple[int, int]
_ENTRIES_A_WORD = 40  # in a shard, so that adding up the shards' sums costs little
_LEAST_SHARD = 200_000  # entries
_MOST_SHARDS = 64
_WORD_SPAN = 1 << 19  # bytes of weights
_BLOCK = 1 << 18  # bytes of weights that a block of documents reads, and then reads again
_CACHED = 12 << 20  # bytes of weights; a larger table is read in panels
_PANEL = 3 << 20
_LEAST_RUN = 16  # a document's entries in a panel, on average


def _shards(counts: SparseCounts) -> list[Span]:
    """Runs of documents with nearly equal numbers of entries. Two threads get as many each.

    A corpus that would have only two is left whole: its beads keep the threads busy.
    """
    entries = len(counts.words)
    parts = min(entries // max(_ENTRIES_A_WORD * counts.width, _LEAST_SHARD), _MOST_SHARDS) // 2 * 2
    cuts = [int(counts.starts.searchsorted(entries * part // parts)) for part in range(1, parts) if parts > 2]
    return list(pairwise([0, *cuts, len(counts)]))


def _tiling(counts: SparseCounts, weights: NDArray[Any]) -> Tiling:
    panels = min(weights.nbytes // _PANEL, len(counts.words) // (_LEAST_RUN * max(len(counts), 1)))
    if weights.nbytes <= _CACHED or panels < 2:
        entries = max(256, _BLOCK // (weights.shape[1] * weights.itemsize))
        return Tiling(documents=96, entries=entries, words=max(counts.width, 1))
    return Tiling(
        documents=min(len(counts), 1 << 13),
        entries=min(len(counts.words), 1 << 21),
        words=-(-counts.width // panels),
    )


class Workspace:
    """The words' weights, and what it takes to update them.

    Local steps need `weights` whole, as (words, padded topics). So does a λ that is stored by word.
    """

    def __init__(
        self, counts: SparseCounts, topics: int, dtype: np.dtype[Any], may_part: bool = False
    ) -> None:
        self.words, self.topics, self.dtype, self.may_part = counts.width, topics, dtype, may_part
        self.table = Table.of(self.words, topics, dtype, may_part)
        self.weights = self.table.body
        self.log_rates, self.base = aligned_zeros(2, topics, dtype)
        self.lost = np.zeros(len(counts), bool)
        self.shards, self.tiling = _shards(counts), _tiling(counts, self.weights)
        self.word_spans = [  # each with vectors of its own, for transposing
            (span, aligned_zeros(padded(topics, dtype), lane_count(dtype), dtype))
            for span in spans(self.words, self.weights.nbytes // (2 * _WORD_SPAN) * 2)
        ]
        self.scratches: list[BatchScratch] = []

    def load(self, bead: Shapes, base: Tensor) -> None:
        lam = bead.lam.numpy()
        self.log_rates[: self.topics], self.base[: self.topics] = bead.log_rates.numpy(), base.numpy()
        if lam.T.flags.c_contiguous:
            store_word_weights(lam.T, self.words, self.topics, self.log_rates, self.weights)
            return
        lam = np.ascontiguousarray(lam)

        def weigh(span: Span, squares: NDArray[Any]) -> None:
            batch.weigh_words(lam, span, self.log_rates, self.table, squares)

        self._over_words(weigh)

    def lost_part(self, counts: SparseCounts, bead: Shapes) -> tuple[SparseCounts, Shapes, Any, Any]:
        """The documents that underflowed, a copy of the bead for only them, and their rows and words."""
        rows = np.flatnonzero(self.lost)
        part, words = counts.batch(rows)
        return part, Shapes(bead.lam[:, words], bead.gamma[rows], bead.log_rates), rows, words

    def update(
        self, counts: SparseCounts, bead: Shapes, bases: tuple[float, Tensor], with_entropy: bool
    ) -> float:
        """Of the bead that was loaded. What underflows in the kernel is left to the reference."""
        entropy = self._assign(counts, bead.gamma.numpy(), with_entropy)
        if not self.lost.any():
            return entropy + self._finish(bead.lam.numpy(), bases[0], with_entropy)
        part, redone, rows, words = self.lost_part(counts, bead)
        entropy += self._finish(bead.lam.numpy(), bases[0], with_entropy)
        entropy += assignments.update(part, redone, (0.0, bases[1]), with_entropy)
        bead.gamma[rows] = redone.gamma
        bead.lam[:, words] += redone.lam
        return entropy

    def _assign(self, counts: SparseCounts, gamma: NDArray[Any], with_entropy: bool) -> float:
        """Leaves all the sums in the first scratch."""
        rows, threads = Rows(counts.starts, counts.padded_words, counts.weights), thread_count()
        while len(self.scratches) < min(threads + 1, len(self.shards)):
            sums = Table.of(self.words, self.topics, self.dtype, self.may_part)
            self.scratches.append(BatchScratch.of(sums, self.topics, counts.longest, self.tiling))
        self.lost[:] = False
        entropies: list[float] = []

        def assign(task: tuple[Span, BatchScratch]) -> float:
            (shard, scratch), unrolled = task, unrolling(self.weights.shape[1], self.dtype)
            return batch.assign_documents(
                rows, shard, self.tiling, self.table, gamma, self.base, with_entropy, self.lost, scratch, unrolled
            )  # fmt: skip

        def gather(span: Span, _: NDArray[Any]) -> None:
            for scratch in self.scratches[1 : len(wave) + bool(first)]:
                batch.move_sums(scratch.sums, span, self.topics, self.scratches[0].sums)

        for first in range(0, len(self.shards), threads):
            wave = self.shards[first : first + threads]
            entropies += thread_map(assign, zip(wave, self.scratches[bool(first) :], strict=False))
            if len(entropies) > 1:
                self._over_words(gather)
        return sum(entropies)

    def _finish(self, lam: NDArray[Any], eta: float, with_entropy: bool) -> float:
        is_by_word = lam.T.flags.c_contiguous
        target = lam.T if is_by_word else np.ascontiguousarray(lam)

        def finish(span: Span, square: NDArray[Any]) -> float:
            sums, square = self.scratches[0].sums, square[:0] if is_by_word else square
            return batch.finish_words(self.table, sums, span, float(eta), with_entropy, target, square)

        entropy = sum(self._over_words(finish))
        if not is_by_word and target is not lam:
            lam[:] = target
        return entropy

    def _over_words(self, work: Callable[[Span, NDArray[Any]], Item]) -> list[Item]:
        return thread_map(lambda task: work(*task), self.word_spans)
