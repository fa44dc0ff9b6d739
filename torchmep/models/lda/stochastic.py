"""Stochastic variational inference for LDA (Hoffman et al. 2013), one minibatch at a time."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchmep.models.lda.documents import LOCAL_STEPS, Documents
from torchmep.models.lda.objective import backend


class StochasticTopics:
    """λ = η + scale · countsᵀ. Decay changes only `scale`, so a step costs what its batch's words cost."""

    def __init__(self, counts: Tensor, alpha: float, eta: float) -> None:
        self.counts = counts.contiguous()  # (words, topics)
        self.totals = self.counts.sum(0, dtype=torch.float64)
        self.scale = 1.0
        self.alpha, self.eta = alpha, eta

    def lam(self) -> Tensor:
        return (self.counts * self.scale + self.eta).T

    def expected_counts(self, batch: Documents, words: Tensor, gamma: Tensor) -> Tensor:
        """Converge `gamma` in place. Returns (words, topics): how the batch's tokens spread over topics."""
        rows = self.counts.index_select(0, words).mul_(self.scale).add_(self.eta)
        totals = (self.totals * self.scale + self.eta * len(self.counts)).to(rows)
        backend(rows).update(batch, rows.T, gamma, self.alpha, 0.0, totals=totals, local_steps=LOCAL_STEPS)
        return rows

    def move(self, words: Tensor, expected: Tensor, size: float, weight: float) -> None:
        """λ ← (1 − size) λ + size (η + weight · expected)"""
        self.scale *= 1 - size
        if self.scale < 1e-6:
            self.counts *= self.scale
            self.totals *= self.scale
            self.scale = 1.0
        factor = size * weight / self.scale
        # Several times as fast as index_add_ with a factor.
        self.counts.index_copy_(0, words, self.counts.index_select(0, words).add_(expected, alpha=factor))
        self.totals += factor * expected.sum(0).double()


def random_counts(words: int, topics: int, seed: int) -> NDArray[Any]:
    """The textbook start: every entry is 1, with a standard deviation of 0.1."""
    return np.random.default_rng([seed, 2]).random((words, topics), np.float32) * 0.346 + 0.827
