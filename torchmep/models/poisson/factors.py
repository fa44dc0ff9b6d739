"""Gamma factors, whose rates are always the best ones for their shapes.

A topic has one rate r_θ for all documents and one r_β for all words. With the prior's rate b, and the topic's
summed shapes S_θ and S_β, the best ones solve r_θ = b + S_β / r_β and r_β = b + S_θ / r_θ, which is a quadratic.
The log-normaliser is a maximum, over the factors, of terms that are linear in the counts, and so is convex.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchmep.backends.protocol import Shapes
from torchmep.models.conjugate.objective import Factors, Pair


class GammaFactors(Factors):
    def log_normaliser(self, shapes: Pair) -> float:
        totals = self.totals(shapes)
        log_rates = self.best_log_rates(totals)
        rate_terms = (totals.prod(0) * (-log_rates.sum(0)).exp()).sum() - (totals * log_rates).sum()
        return float(rate_terms) + sum(self.shape_terms(part, side) for side, part in enumerate(shapes))

    def shape_terms(self, part: Tensor, side: int) -> float:
        """Σ log Γ(shape), less the priors' log-normalisers, for λ (side 0) or γ (side 1)."""
        alpha, log_rate = self.priors[1], math.log(self.config.rate)
        if side:
            of_prior = len(part) * float((alpha.lgamma() - alpha * log_rate).sum())
        else:
            of_prior = self.eta_log_gamma - float(self.eta_totals.sum()) * log_rate
        return self.backend.log_gamma_sum(part) - of_prior

    def log_rates(self, shapes: Pair) -> Pair:
        by_word, by_document = self.best_log_rates(torch.stack([shapes[0].sum(1), shapes[1].sum(0)]))
        return by_word[:, None], by_document[None]

    def rate_slopes(self, starts: Sequence[Pair], ends: Sequence[Pair]) -> NDArray[np.float64]:
        first, last = (torch.stack([self.totals(shapes) for shapes in side], 1) for side in (starts, ends))
        at_start = self.best_log_rates(first)
        parts = at_start, self.best_log_rates(last) - at_start
        return torch.stack([((last - first) * part).sum((0, 2)) for part in parts], 1).numpy(force=True)

    def topic_log_rates(self, totals: Tensor) -> Tensor:
        return self.fitted_log_rates(totals).sum(0)

    def bead(self, shapes: Pair) -> Shapes:
        return Shapes(*shapes, self.best_log_rates(self.totals(shapes)).sum(0))

    def totals(self, shapes: Pair) -> Tensor:
        """(2, topics): S_β and S_θ."""
        return torch.stack([self.backend.row_totals(shapes[0]), _column_totals(shapes[1])]).double()

    def fitted_log_rates(self, totals: Tensor) -> Tensor:
        """Without γ, from λ's row totals: after an update, both hold the same expected counts."""
        alpha, totals = self.priors[1], totals.double()
        counts = (totals - self.eta_totals.to(totals)).clamp(min=0)
        return self.best_log_rates(torch.stack([totals, counts + self.documents * alpha.to(totals)]))

    def best_log_rates(self, totals: Tensor) -> Tensor:
        """log r_β and log r_θ. The root is written so that it loses no digits, whichever total is larger."""
        rate, totals = self.config.rate, totals.clamp(min=1e-30)
        return totals.log() / 2 + ((totals.flip(0) - totals + rate**2) / (2 * rate * totals.sqrt())).asinh()


def _column_totals(matrix: Tensor) -> Tensor:
    """Sixteen rows are laid side by side first, so that short rows fill whole vectors."""
    whole, topics = len(matrix) // 16 * 16, matrix.shape[1]
    return matrix[:whole].reshape(-1, 16 * topics).sum(0).view(16, topics).sum(0) + matrix[whole:].sum(0)
