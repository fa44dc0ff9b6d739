"""The back-end protocol in plain torch."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchmep.backends.counts import SparseCounts
from torchmep.backends.protocol import (
    KEPT_HEIGHT,
    Boosts,
    Chains,
    Item,
    Partings,
    Result,
    Shapes,
    Sweep,
    Tokens,
)
from torchmep.backends.torch import assignments
from torchmep.backends.torch.gibbs import TorchChains
from torchmep.backends.torch.partings import partings


def between(start: Tensor, end: Tensor, fraction: float) -> Tensor:
    # start + fraction * (end - start) can round a tiny positive entry to zero.
    return start * (1 - fraction) + end * fraction


class TorchBackend:
    name = "torch"

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(map(function, items))

    def batches(self, items: Sequence[Item]) -> list[Sequence[Item]]:
        return [items] if items else []

    def expected_counts(
        self,
        counts: SparseCounts,
        beads: Sequence[Shapes],
        bases: tuple[float, Tensor],
        *,
        local_steps: int = 0,
        with_entropy: bool = False,
    ) -> list[float]:
        for bead in beads if local_steps else ():
            self.infer(counts, bead, bases[1], local_steps)
        return [assignments.update(counts, bead, bases, with_entropy) for bead in beads]

    def infer(self, counts: SparseCounts, bead: Shapes, base: Tensor, steps: int) -> None:
        assignments.infer(counts, bead, base, steps)

    def chains(
        self,
        counts: SparseCounts,
        topics: int,
        seeds: Sequence[int],
        device: Any,
        boosts: Boosts | None = None,
    ) -> Chains:
        return TorchChains(counts, topics, seeds, device, boosts)

    def together(self, members: Sequence[Chains]) -> Sweep:
        def sweep(number: int, alpha: Tensor, eta: Tensor, temperature: float, momentum: bool) -> None:
            for chain, own_alpha, own_eta in zip(members, alpha.split(1), eta.split(1), strict=True):
                chain.sweep(number, own_alpha, own_eta, temperature, momentum)

        return sweep

    def partings(self, tokens: Tokens, tables: tuple[Tensor, Tensor], stride: int, seed: int) -> Partings:
        return partings(tokens, tables, stride, seed)

    def row_totals(self, matrix: Tensor) -> Tensor:
        return matrix.sum(1)

    def log_gamma_sum(self, values: Tensor) -> float:
        return float(values.lgamma().sum())

    def digamma_slopes(self, starts: Sequence[Tensor], ends: Sequence[Tensor]) -> NDArray[np.float64]:
        sums = []
        for start, end in zip(starts, ends, strict=True):
            change, at_start = end - start, start.digamma()
            sums += [
                (change * part).sum(dtype=torch.float64) for part in (at_start, end.digamma() - at_start)
            ]
        return torch.stack(sums).view(-1, 2).numpy(force=True)

    def blend(self, tensors: Sequence[Tensor], below: Sequence[int], fractions: Sequence[float]) -> None:
        moved = [between(tensors[i], tensors[i + 1], part) for i, part in zip(below, fractions, strict=True)]
        for tensor, value in zip(tensors[1:-1], moved, strict=True):
            tensor.copy_(value)

    def coast(self, point: Tensor, previous: Tensor, momentum: float, bound: float) -> None:
        moved = (point + (point - previous) * momentum).maximum(
            point * KEPT_HEIGHT + bound * (1 - KEPT_HEIGHT)
        )
        previous.copy_(point)
        point.copy_(moved)
