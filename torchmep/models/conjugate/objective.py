"""The ELBO of a conjugate topic model, and its nodes of the barrier bound. Both are evaluated in float64.

A family's factors have shapes (λ, γ) and a convex log-normaliser A, whose gradient is ψ(shape) − log rate.
One update sets the shapes to their priors plus the expected counts under the best φ. Then

    ELBO = A(here) + ∇A(here) · (updated − here) + the entropy of φ.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchmep.backends.counts import SparseCounts
from torchmep.backends.protocol import Backend, Boosts, Shapes
from torchmep.backends.torch.assignments import log_likelihood
from torchmep.core.scratch import copy_of

Pair = tuple[Tensor, Tensor]  # for λ and for γ


def in_float64(shapes: Pair) -> Pair:
    return copy_of(shapes[0], torch.float64), copy_of(shapes[1], torch.float64)


@dataclass(frozen=True)
class Factors(ABC):
    """All that one conjugate family's mathematics differs in."""

    config: Any  # the family's settings
    words: int
    documents: int  # that the topics were fitted to
    backend: Backend
    boosts: Boosts | None = None  # what keywords add to η

    @abstractmethod
    def log_normaliser(self, shapes: Pair) -> float:
        """A, less its value at the priors."""

    @abstractmethod
    def log_rates(self, shapes: Pair) -> Pair:
        """Written for autograd, and shaped to broadcast against λ and γ."""

    @abstractmethod
    def rate_slopes(self, starts: Sequence[Pair], ends: Sequence[Pair]) -> NDArray[np.float64]:
        """(pairs, 2): Σ (end − start) log rate at the start, and how much larger that sum is with the end's rates."""

    @abstractmethod
    def topic_log_rates(self, totals: Tensor) -> Tensor:
        """(topics,): the part of both log rates that differs among topics, given λ's row totals."""

    def bead(self, shapes: Pair) -> Shapes:
        """The shapes with the rates that are best for them."""
        return Shapes(*shapes, self.topic_log_rates(self.backend.row_totals(shapes[0])))

    def beads(self, points: Sequence[Pair]) -> list[Shapes]:
        return [self.bead(shapes) for shapes in points]

    @cached_property
    def priors(self) -> tuple[float, Tensor]:
        return self.config.eta, torch.as_tensor(self.config.alpha, dtype=torch.float64).expand(
            self.config.topics
        )

    def boosted(self, lam: Tensor, sign: int = 1) -> Tensor:
        """(topics, words), with the keywords' boosts added in place."""
        if self.boosts is not None:
            cells = self.boosts.topics.to(lam.device), self.boosts.words.to(lam.device)
            lam[cells] += sign * self.boosts.amounts.to(lam)
        return lam

    @cached_property
    def eta_totals(self) -> Tensor:
        """(topics,): the prior's sum over the words."""
        totals = torch.full((self.config.topics,), self.words * self.config.eta, dtype=torch.float64)
        return (
            totals if self.boosts is None else totals.index_add_(0, self.boosts.topics, self.boosts.amounts)
        )

    @cached_property
    def eta_log_gamma(self) -> float:
        """Σ log Γ of λ's prior."""
        plain = math.lgamma(self.config.eta)
        extra = 0 if self.boosts is None else ((self.boosts.amounts + self.config.eta).lgamma() - plain).sum()
        return self.config.topics * self.words * plain + float(extra)

    def update(self, counts: SparseCounts, points: Sequence[Pair], with_entropy: bool = False) -> list[float]:
        """One update of each point, in place. Returns the entropies of their φ, if asked."""
        entropies = self.backend.expected_counts(
            counts, self.beads(points), self.priors, with_entropy=with_entropy
        )
        for lam, _ in points:
            self.boosted(lam)
        return entropies

    def slopes(self, starts: Sequence[Pair], ends: Sequence[Pair]) -> NDArray[np.float64]:
        """(pairs, 2): A's slope at the start on the line to the end, and its rise on the way: the symmetrised KL."""
        return self.digamma_slopes(starts, ends) - self.rate_slopes(starts, ends)

    def digamma_slopes(self, starts: Sequence[Sequence[Tensor]], ends: Sequence[Sequence[Tensor]]) -> Any:
        flat = ([part for pair in pairs for part in pair] for pairs in (starts, ends))
        return self.backend.digamma_slopes(*flat).reshape(len(starts), 2, 2).sum(1)

    def updated(self, counts: SparseCounts, shapes: Pair) -> tuple[Pair, float]:
        """Float64 copies after one update, and the entropy of its φ."""
        lam, gamma = in_float64(shapes)
        return (lam, gamma), self.update(counts, [(lam, gamma)], with_entropy=True)[0]


@dataclass(frozen=True)
class ConjugateNode:
    factors: Factors
    shapes: Pair  # after one update
    log_normaliser: float
    elbo: float

    @classmethod
    def at(cls, factors: Factors, counts: SparseCounts, shapes: Pair) -> Self:
        updated, entropy = factors.updated(counts, shapes)
        log_normaliser = factors.log_normaliser(updated)
        return cls(factors, updated, log_normaliser, log_normaliser + entropy)

    def slopes(self, other: Self) -> tuple[float, float]:
        return tuple(self.factors.slopes([self.shapes], [other.shapes])[0].tolist())


class ELBO(torch.autograd.Function):
    """The value and gradient come from the back end. Higher derivatives come from the plain formula."""

    @staticmethod
    def forward(factors: Factors, counts: SparseCounts, lam: Tensor, gamma: Tensor) -> Tensor:
        here = in_float64((lam.detach(), gamma.detach()))
        updated, entropy = factors.updated(counts, here)
        return here[0].new_tensor(
            entropy + factors.log_normaliser(here) + factors.slopes([here], [updated])[0, 0]
        )

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.factors, ctx.counts, lam, gamma = inputs
        ctx.save_for_backward(lam, gamma)

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        factors, is_differentiated = ctx.factors, torch.is_grad_enabled()
        with torch.enable_grad():
            lam, gamma = (
                part.double()
                if is_differentiated and part.requires_grad
                else part.detach().double().requires_grad_()
                for part in ctx.saved_tensors
            )
            rates = factors.log_rates((lam, gamma))
        if is_differentiated:
            logs = [part.digamma() - rate for part, rate in zip((lam, gamma), rates, strict=True)]
            counts = torch.autograd.grad(log_likelihood(ctx.counts, *logs), logs, create_graph=True)
            updated = factors.boosted(counts[0] + factors.priors[0]), counts[1] + factors.priors[1].to(gamma)
        else:
            updated = factors.updated(ctx.counts, (lam.detach(), gamma.detach()))[0]
        # An update is the natural gradient, so the gradient is A's Hessian times its change.
        changes = updated[0] - lam, updated[1] - gamma
        summed = [change.sum_to_size(rate.shape) for change, rate in zip(changes, rates, strict=True)]
        pulls = torch.autograd.grad(rates, (lam, gamma), summed, create_graph=is_differentiated)
        parts = zip((lam, gamma), changes, pulls, strict=True)
        return None, None, *(outer[0] * (part.polygamma(1) * change - pull) for part, change, pull in parts)
