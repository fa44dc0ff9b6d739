"""Climb to a true local optimum: ascend until nothing is gained, then shake, and see if it was a saddle."""

import math
from dataclasses import dataclass
from typing import Any, Self

import torch

from torchmep.models.protocol import Model, has_estimates
from torchmep.models.stochastic.base import NoisyModel

BLOCK = 50  # updates between measurements
_MOMENTUM = 0.85
_PLAIN = 5  # updates without momentum, which end a block
_QUICK_BLOCK = 10
_QUICK_MOMENTUM = 0.93
_NEARLY = 100  # times the resolution, within which a quick climb may have stopped short of the same optimum


@dataclass
class Relaxation:
    """One model's climb. `level` is the model's level for flat, in nats, which sets what counts as a gain."""

    model: Model
    elbo: float
    level: float
    seed: int
    settled: Model | None = None  # the optimum that `model` was shaken out of
    settled_elbo: float = 0.0
    updates: int = 0
    converged: bool = False

    @classmethod
    def of(cls, model: Model, data: Any, level: float, seed: int) -> Self:
        return cls(model.copy(), model.value(data), level, seed)

    def advance(self, data: Any, most_updates: int) -> None:
        """One block of updates."""
        size = min(BLOCK, most_updates - self.updates)
        previous = self.model.copy()
        for update in range(size):
            if update < size - _PLAIN:
                self.model.coast(previous, _MOMENTUM)
            self.model.step(data)
        self.updates += size
        before, self.elbo = self.elbo, self.model.value(data)
        if size < BLOCK or self.elbo - before >= self.level / 100:
            return
        if self.settled is not None and self.elbo - self.settled_elbo < self.level / 10:
            self.model, self.elbo, self.settled, self.converged = self.settled, self.settled_elbo, None, True
            return
        self.settled, self.settled_elbo = self.model.copy(), self.elbo
        self.model.perturb(torch.Generator().manual_seed((self.seed + self.updates) % 2**63))
        self.elbo = self.model.value(data)

    def best(self) -> tuple[Model, float]:
        if self.settled is not None and self.settled_elbo > self.elbo:
            return self.settled, self.settled_elbo
        return self.model, self.elbo


@dataclass
class QuickRelaxation(Relaxation):
    """For a model with estimates. It is shaken first, and then climbs with unbroken momentum."""

    previous: Model | None = None  # where it was an update ago
    estimate: float | None = None  # after the last block

    @classmethod
    def of(cls, model: Model, data: Any, level: float, seed: int) -> Self:
        shaken = model.copy()
        shaken.perturb(torch.Generator().manual_seed(seed % 2**63))
        return cls(shaken, -math.inf, level, seed, settled=model.copy(), settled_elbo=model.value(data))

    def advance(self, data: Any, most_updates: int) -> None:
        size = min(_QUICK_BLOCK, most_updates - self.updates)
        self.previous, before = self.previous or self.model.copy(), self.estimate
        for _ in range(size - 1):
            self.model.coast(self.previous, _QUICK_MOMENTUM)
            self.model.step(data)
        self.model.coast(self.previous, _QUICK_MOMENTUM)
        self.estimate, self.updates = self.model.estimated_step(data), self.updates + size
        gain = math.inf if before is None else self.estimate - before
        self.converged = size == _QUICK_BLOCK and abs(gain) < self.level / 100
        if gain < 0 or self.converged:
            self.previous = None
        if self.converged:
            self.model.step(data)  # without momentum
        if self.converged or self.updates >= most_updates:
            self.elbo = self.model.value(data)


def climb_of(model: Model, data: Any, level: float, seed: int, is_quick: bool) -> Relaxation:
    return (QuickRelaxation if is_quick and has_estimates(model) else Relaxation).of(model, data, level, seed)


def needs_care(first: Model, second: Model) -> bool:
    """Whether two aligned results of quick climbs may be one optimum, though they do not yet look it."""
    return has_estimates(first) and 1 <= first.shift(second) / first.resolution < _NEARLY


def relax(
    model: Model, data: Any, level: float, most_updates: int, seed: int, is_quick: bool = False
) -> Relaxation:
    """A whole climb, on a copy."""
    if isinstance(model, NoisyModel):  # it never stops rising, so it gets a budget
        return Relaxation.of(model.trained(data, seed), data, level, seed)
    climb = climb_of(model, data, level, seed, is_quick)
    while not climb.converged and climb.updates < most_updates:
        climb.advance(data, most_updates)
    return climb
