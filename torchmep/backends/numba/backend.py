"""Hand tensors and scratch space to the kernels, and what underflows there to the reference."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import digamma
from torch import Tensor

from torchmep.backends.counts import SparseCounts
from torchmep.backends.numba import moves, sums
from torchmep.backends.numba.gibbs.chains import MOST_TOPICS, NumbaChains
from torchmep.backends.numba.local import LocalScratch, Priors, infer_documents
from torchmep.backends.numba.partings import partings
from torchmep.backends.numba.update import Workspace
from torchmep.backends.protocol import LOCAL_TOLERANCE, Boosts, Chains, Item, Partings, Result, Shapes, Tokens
from torchmep.backends.torch import assignments
from torchmep.backends.torch.backend import TorchBackend
from torchmep.core.threads import spans, thread_count, thread_map

_ENTRIES_A_TASK = 5_000


class NumbaBackend(TorchBackend):
    name = "numba"

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return thread_map(function, items)

    def batches(self, items: Sequence[Item]) -> list[Sequence[Item]]:
        return [[item] for item in items]

    def expected_counts(
        self,
        counts: SparseCounts,
        beads: Sequence[Shapes],
        bases: tuple[float, Tensor],
        *,
        local_steps: int = 0,
        with_entropy: bool = False,
    ) -> list[float]:
        return thread_map(lambda bead: _update(counts, bead, bases, local_steps, with_entropy), beads)

    def infer(self, counts: SparseCounts, bead: Shapes, base: Tensor, steps: int) -> None:
        space = Workspace(counts, len(bead.lam), bead.lam.numpy().dtype)
        space.load(bead, base)
        _infer(counts, space, bead, base, steps)

    def chains(
        self,
        counts: SparseCounts,
        topics: int,
        seeds: Sequence[int],
        device: Any,
        boosts: Boosts | None = None,
    ) -> Chains:
        if topics > MOST_TOPICS:
            return super().chains(counts, topics, seeds, device, boosts)
        return NumbaChains(counts, topics, seeds, boosts)

    def partings(self, tokens: Tokens, tables: tuple[Tensor, Tensor], stride: int, seed: int) -> Partings:
        return partings(tokens, tables, stride, seed)

    def row_totals(self, matrix: Tensor) -> Tensor:
        return torch.from_numpy(sums.row_totals(np.ascontiguousarray(matrix.numpy())))

    def log_gamma_sum(self, values: Tensor) -> float:
        return sums.sum_log_gamma(values.numpy().ravel())

    def digamma_slopes(self, starts: Sequence[Tensor], ends: Sequence[Tensor]) -> NDArray[np.float64]:
        pairs = zip(starts, ends, strict=True)
        return np.array(
            [sums.digamma_slopes(start.numpy().ravel(), end.numpy().ravel()) for start, end in pairs]
        )

    def blend(self, tensors: Sequence[Tensor], below: Sequence[int], fractions: Sequence[float]) -> None:
        (moves.blend if all(map(_is_plain, tensors)) else super().blend)(tensors, below, fractions)

    def coast(self, point: Tensor, previous: Tensor, momentum: float, bound: float) -> None:
        if _is_plain(point) and _is_plain(previous):
            moves.coast(point.numpy().ravel(), previous.numpy().ravel(), momentum, bound)
        else:
            super().coast(point, previous, momentum, bound)


def _is_plain(tensor: Tensor) -> bool:
    """A user's own model may hold any kind of tensor."""
    return tensor.is_cpu and tensor.is_contiguous() and tensor.dtype in (torch.float32, torch.float64)


def _infer(counts: SparseCounts, space: Workspace, bead: Shapes, base: Tensor, steps: int) -> None:
    alpha = space.base[: space.topics]
    priors = Priors(alpha, np.exp(digamma(alpha) - digamma(alpha.max())), float(alpha.max()))
    rows, gamma = counts.rows(space.dtype), bead.gamma.numpy()

    def run(span: tuple[int, int]) -> None:
        scratch = LocalScratch.of(counts, space.weights)
        limits = steps, LOCAL_TOLERANCE
        infer_documents(rows, counts.lengths, space.weights, gamma, priors, limits, span, space.lost, scratch)

    threads = thread_count()
    tasks = min(4 * threads, len(counts.words) // _ENTRIES_A_TASK) if threads > 1 else 1
    thread_map(run, spans(len(counts), tasks))
    if space.lost.any():
        part, redone, lost_rows, _ = space.lost_part(counts, bead)
        assignments.infer(part, redone, base, steps)
        bead.gamma[lost_rows] = redone.gamma


def _update(
    counts: SparseCounts, bead: Shapes, bases: tuple[float, Tensor], local_steps: int, with_entropy: bool
) -> float:
    lam = bead.lam.numpy()
    may_part = not local_steps and not lam.T.flags.c_contiguous
    with counts.borrow(Workspace, len(lam), lam.dtype, may_part) as space:
        space.load(bead, bases[1])
        if local_steps:
            _infer(counts, space, bead, bases[1], local_steps)
        return space.update(counts, bead, bases, with_entropy)
