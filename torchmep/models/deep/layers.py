"""All that lies above the tokens' assignments, in float64, and its coordinate ascent.

A unit z has the prior Gamma(a, a / m), where m = Σ_j z_j w_j sums over the layer above. Two of its terms have no
closed form, and Jensen's inequality bounds both:

    E log m ≤ log Σ E z_j E w_j,        E[1/m] ≤ 1 / Σ h(z_j) h(w_j),  with h = 1 / E[1/·].

Under those bounds the best factors are Gammas for the topics' intensities, and inverse Gaussians above them.
Level 0 is the topics; `units[level]` and `weights[level]` give that level its prior.
"""

from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor

from torchmep.models.deep.factors import Factor, InverseGaussians

_FIRST_COUNT = 10.0  # of a new weight, which is then narrow enough to count in the second sum
_LEAST_MEAN = 1e-30  # so that float32 holds it


@dataclass(kw_only=True)
class Layers:
    alpha: Tensor  # (topics,)
    eta_totals: Tensor  # (topics,): the prior shapes of each topic's words, summed
    rate: float
    family: InverseGaussians
    mass: Tensor  # (topics,): Σ_v E β_kv
    weights: list[Factor]  # each (units, those of the level below)
    units: list[Factor]  # each (documents, units)

    def shape(self, level: int) -> Tensor | float:
        return self.family.shape if level else self.alpha

    def prior(self, level: int) -> tuple[Tensor | float, Tensor | float]:
        """The two sums that stand for m. At the top, m is the prior's own mean."""
        if level == len(self.weights):
            return self.shape(level) / self.rate, self.shape(level) / self.rate
        units, weights = self.units[level], self.weights[level]
        return units.mean @ weights.mean, units.harmonic @ weights.harmonic

    def rates(self) -> Tensor:
        """Of the topics' intensities. They are the best ones for shapes that hold the expected counts."""
        return self.alpha / self.prior(0)[1] + self.mass

    def divergence(self) -> Tensor | float:
        """Of the upper units and weights from their priors."""
        family, usual = self.family, self.family.shape / self.rate
        return sum(
            family.divergence(units, *self.prior(level)) + family.divergence(weights, usual, usual)
            for level, (units, weights) in enumerate(zip(self.units, self.weights, strict=True), 1)
        )

    def ascend(self, gamma: Tensor, learns: bool = True) -> None:
        """Update each layer, from the bottom up. `gamma` is α plus the expected counts.

        Unless it `learns`, only the documents' own units move, and no document affects another.
        """
        below = intensities = gamma / self.rates()
        for level, (units, weights) in enumerate(zip(self.units, self.weights, strict=True)):
            down, up = self._pulls(level, below)
            units = self.units[level] = self.family.best(
                down @ weights.mean.T + self.family.shape / self.prior(level + 1)[1],
                units.harmonic.square() * (up @ weights.harmonic.T),
            )
            if learns:
                down, up = self._pulls(level, below)
                self.weights[level] = self.family.best(
                    units.mean.T @ down + self.rate, weights.harmonic.square() * (units.harmonic.T @ up)
                )
            below = units.mean
        if learns:
            totals = intensities.sum(0)
            self.mass = (self.eta_totals + (gamma - self.alpha).sum(0).clamp(min=0)) / (self.rate + totals)
            self._rescale(totals, len(gamma))

    def usual_units(self) -> list[Tensor]:
        """The prior mean of each level's units, given the mean weights."""
        top = self.weights[-1].mean[:, 0] if self.weights else self.mass
        means = [torch.ones_like(top) * self.shape(len(self.weights)) / self.rate]
        for weights in reversed(self.weights):
            means.insert(0, means[0] @ weights.mean)
        return means

    def flows(self) -> list[Tensor]:
        """For each layer, the share of all tokens that passes from each unit to each one below."""
        means, worth, flows = self.usual_units(), self.mass, []
        for mean, weights in zip(means[1:], self.weights, strict=True):
            flows.append(mean[:, None] * weights.mean * worth / (means[0] @ self.mass))
            worth = weights.mean @ worth
        return flows

    def shares(self, gamma: Tensor, level: int = 0) -> Tensor:
        """(documents, units): the part of a document's expected tokens that comes through each unit of that level."""
        tokens = gamma / self.rates() * self.mass
        for units, weights in zip(self.units[:level], self.weights, strict=False):
            tokens = units.mean * ((tokens / (units.mean @ weights.mean)) @ weights.mean.T)
        return tokens / tokens.sum(1, keepdim=True)

    def stacks(self) -> list[Tensor]:
        """The masses, and then the weights and the units of each layer: their means on top of their counts."""
        factors = chain.from_iterable(zip(self.weights, self.units, strict=True))
        return [
            self.mass,
            *(torch.stack([factor.mean.clamp(min=_LEAST_MEAN), factor.count]) for factor in factors),
        ]

    def add(self, parts: Tensor) -> None:
        """A new top layer, whose units each give that much on average to each unit below. `forget` must follow."""
        mean = parts * self.rate / self.family.shape
        self.weights.append(self.family.factor(mean, torch.full_like(mean, _FIRST_COUNT)))

    def forget(self, documents: int) -> None:
        """Units for that many documents, with all of them in play."""
        means = (mean.repeat(documents, 1) for mean in self.usual_units()[1:])
        self.units = [self.family.factor(mean, torch.ones_like(mean)) for mean in means]

    def _pulls(self, level: int, below: Tensor) -> tuple[Tensor, Tensor]:
        """The bound's slopes in the two sums: down in the first, and up in the second."""
        (mean, harmonic), shape = self.prior(level), self.shape(level)
        return torch.as_tensor(shape / mean), shape * below / harmonic**2

    def _rescale(self, totals: Tensor, documents: int) -> None:
        """A unit can grow while its weights to the level below shrink, and only the priors mind.

        Updates would take thousands of steps along that ridge, so each unit goes straight to its best scale.
        """
        shape, top = self.family.shape, len(self.weights)
        shapes_in: Tensor | float
        shapes_out: Tensor | float
        for level in range(top + 1):
            if level:
                outgoing = self.weights[level - 1].mean
                shapes_out, sum_out = shape * outgoing.shape[1], outgoing.sum(1)
            else:
                shapes_out, sum_out = self.eta_totals, self.mass
            if level < top:
                incoming = self.weights[level].mean
                shapes_in, sum_in = shape * len(incoming), incoming.sum(0)
            else:
                shapes_in = documents * self.shape(level)
                sum_in = self.units[-1].mean.sum(0) if level else totals
            excess = (shapes_in - shapes_out) / (2 * self.rate * (sum_in * sum_out).sqrt())
            scale = (sum_out / sum_in).sqrt() * excess.asinh().exp()
            if level:
                self.units[level - 1] = self.units[level - 1].scaled(scale)
                self.weights[level - 1] = self.weights[level - 1].scaled(1 / scale[:, None])
            else:
                self.mass = self.mass / scale
            if level < top:
                self.weights[level] = self.weights[level].scaled(scale)
