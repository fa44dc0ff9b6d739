"""LDA's factors are Dirichlets, so a row's rate is ψ of its own total."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchmep.backends.counts import SparseCounts
from torchmep.backends.protocol import Shapes
from torchmep.models.conjugate.objective import Factors, Pair
from torchmep.models.curvature import Hessian


class DirichletFactors(Factors):
    def log_normaliser(self, shapes: Pair) -> float:
        """Σ over all rows of log Beta(row) − log Beta(prior)."""
        backend, alpha, gamma = self.backend, self.priors[1], shapes[1]
        log_betas = sum(
            backend.log_gamma_sum(rows) - backend.log_gamma_sum(backend.row_totals(rows)) for rows in shapes
        )
        of_eta = self.eta_log_gamma - float(self.eta_totals.lgamma().sum())
        return log_betas - of_eta - len(gamma) * float(alpha.lgamma().sum() - alpha.sum().lgamma())

    def log_rates(self, shapes: Pair) -> Pair:
        lam, gamma = (rows.sum(1, keepdim=True).digamma() for rows in shapes)
        return lam, gamma

    def rate_slopes(self, starts: Sequence[Pair], ends: Sequence[Pair]) -> NDArray[np.float64]:
        totals = list(zip(*map(self._row_totals, zip(*starts, *ends, strict=True)), strict=True))
        return self.digamma_slopes(totals[: len(starts)], totals[len(starts) :])

    def beads(self, points: Sequence[Pair]) -> list[Shapes]:
        if len(points) == 1:
            return super().beads(points)
        rates = torch.stack(self._row_totals([lam for lam, _ in points])).digamma()
        return [Shapes(*shapes, row) for shapes, row in zip(points, rates, strict=True)]

    def topic_log_rates(self, totals: Tensor) -> Tensor:
        return totals.digamma()

    def _row_totals(self, matrices: Sequence[Tensor]) -> list[Tensor]:
        """On a GPU a call costs more than copying a small matrix."""
        if len(matrices) < 3 or matrices[0].nbytes > 1 << 22 or matrices[0].is_cpu:
            return list(map(self.backend.row_totals, matrices))
        return list(self.backend.row_totals(torch.cat(list(matrices))).view(len(matrices), -1))


def fisher_hessian(factors: Factors, counts: SparseCounts, shapes: Pair) -> Hessian:
    """The Hessian at a stationary point, relative to the Fisher matrix F: the update's Jacobian − 1.

    A row's F is diag(ψ′) − ψ′(total), so F^±½ is a scaling and a stretch along one direction.
    """
    here = shapes[0].double(), shapes[1].double()
    scales = [rows.polygamma(1).rsqrt() for rows in here]
    norms = [scale.norm(dim=1, keepdim=True) for scale in scales]
    axes = [scale / norm for scale, norm in zip(scales, norms, strict=True)]
    stretches = [
        (1 - rows.sum(1, keepdim=True).polygamma(1) * norm**2).clamp(min=1e-12).rsqrt()
        for rows, norm in zip(here, norms, strict=True)
    ]

    def stretched(rows: Tensor, part: int, power: int) -> Tensor:
        return rows + (stretches[part] ** power - 1) * axes[part] * (axes[part] * rows).sum(1, keepdim=True)

    def product(direction: Tensor) -> Tensor:
        parts = direction.to(here[0]).split([rows.numel() for rows in here])
        moves = [1e-5 * scales[i] * stretched(parts[i].view_as(here[i]), i, 1) for i in range(2)]
        ahead, behind = (
            factors.updated(counts, (here[0] + sign * moves[0], here[1] + sign * moves[1]))[0]
            for sign in (1, -1)
        )
        changes = [stretched((ahead[i] - behind[i]) / (2e-5 * scales[i]), i, -1).flatten() for i in range(2)]
        return torch.cat(changes).cpu() - direction

    return Hessian(product, sum(rows.numel() for rows in here))
