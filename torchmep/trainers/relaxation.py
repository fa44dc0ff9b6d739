"""Climb to a true local optimum: ascend until nothing is gained, then shake, and see if it was a saddle."""

from dataclasses import dataclass
from typing import Any, Self

import torch

from torchmep.models.protocol import Model
from torchmep.models.stochastic.base import NoisyModel

BLOCK = 50  # updates between measurements
_MOMENTUM = 0.85
_PLAIN = 5  # updates without momentum, which end a block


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


def relax(model: Model, data: Any, level: float, most_updates: int, seed: int) -> Relaxation:
    """A whole climb, on a copy."""
    if isinstance(model, NoisyModel):  # it never stops rising, so it gets a budget
        return Relaxation.of(model.trained(data, seed), data, level, seed)
    climb = Relaxation.of(model, data, level, seed)
    while not climb.converged and climb.updates < most_updates:
        climb.advance(data, most_updates)
    return climb
