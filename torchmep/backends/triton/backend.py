"""Hand tensors to the kernels, and those that they cannot read to the reference."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from torch import Tensor

from torchmep.backends.counts import SparseCounts
from torchmep.backends.protocol import Boosts, Chains, Shapes, Sweep
from torchmep.backends.torch.backend import TorchBackend
from torchmep.backends.triton import moves
from torchmep.backends.triton.assignments import Beads
from torchmep.backends.triton.gibbs import Batch, TritonChains
from torchmep.backends.triton.launching import blocks

_BEAD_BYTES = 1 << 30  # in one launch, whose scratch space is three times as large


class TritonBackend(TorchBackend):
    name = "triton"

    def expected_counts(
        self,
        counts: SparseCounts,
        beads: Sequence[Shapes],
        bases: tuple[float, Tensor],
        *,
        local_steps: int = 0,
        with_entropy: bool = False,
    ) -> list[float]:
        entropies, size = [], blocks(_BEAD_BYTES, beads[0].lam.nbytes + beads[0].gamma.nbytes)
        for first in range(0, len(beads), size):
            together = Beads(counts, beads[first : first + size], bases)
            if local_steps:
                together.infer(local_steps)
            entropies += together.update(with_entropy)
        return entropies

    def infer(self, counts: SparseCounts, bead: Shapes, base: Tensor, steps: int) -> None:
        Beads(counts, [bead], (0.0, base)).infer(steps)

    def chains(
        self,
        counts: SparseCounts,
        topics: int,
        seeds: Sequence[int],
        device: Any,
        boosts: Boosts | None = None,
    ) -> Chains:
        return TritonChains(counts, topics, seeds, device, boosts)

    def together(self, members: Sequence[Any]) -> Sweep:
        return Batch(members).sweep

    def digamma_slopes(self, starts: Sequence[Tensor], ends: Sequence[Tensor]) -> NDArray[np.float64]:
        if _are_plain([*starts, *ends]):
            return moves.digamma_slopes(starts, ends)
        return super().digamma_slopes(starts, ends)

    def blend(self, tensors: Sequence[Tensor], below: Sequence[int], fractions: Sequence[float]) -> None:
        (moves.blend if _are_plain(tensors) else super().blend)(tensors, below, fractions)

    def coast(self, point: Tensor, previous: Tensor, momentum: float, bound: float) -> None:
        is_fused = point.dtype == torch.float32 and _are_plain([point, previous])
        (moves.coast if is_fused else super().coast)(point, previous, momentum, bound)

    def check(self, device: str) -> None:
        """Raise unless the kernels compile here, and agree with the reference on a small corpus."""
        random = np.random.default_rng(0)
        matrix = csr_matrix(random.poisson(1, (6, 9)).astype(np.int32))
        counts, fewer = map(SparseCounts.from_matrix, (matrix, matrix[:4]))
        alpha, results = torch.full((3,), 0.5, dtype=torch.float64), []
        shapes = [0.1 + random.random(shape, np.float32) for shape in ((3, 9), (6, 3), 3)]
        for backend, place in (self, device), (TorchBackend(), "cpu"):
            bead = Shapes(*(torch.tensor(part, device=place) for part in shapes))
            backend.expected_counts(counts, [bead], (0.5, alpha), local_steps=2)
            chains, *both = (backend.chains(part, 3, [0], place) for part in (counts, fewer, counts))
            chains.sweep(0, alpha[None], alpha[:1], 1.0, momentum=True)
            backend.together(both)(0, alpha.repeat(2, 1), alpha[:2], 1.0, True)
            change = both[1].by_word[0] - chains.by_word[0]  # that the batch made
            parts = bead.lam, bead.gamma, chains.by_word[0].sum(1), change
            results.append(torch.cat([part.flatten() for part in parts]).cpu())
        if not torch.allclose(results[0], results[1], rtol=1e-3):
            raise ArithmeticError("its results differ from the reference's")


def _are_plain(tensors: Sequence[Tensor]) -> bool:
    """A user's own model may hold any kind of tensor."""
    dtype, device = tensors[0].dtype, tensors[0].device
    return dtype in (torch.float32, torch.float64) and all(
        tensor.is_contiguous() and tensor.dtype == dtype and tensor.device == device for tensor in tensors
    )
