"""What the string needs of a model whose ELBO can only be estimated."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchmep.core.errors import InputError
from torchmep.models.copying import independent_copy
from torchmep.models.protocol import Model
from torchmep.models.stochastic.noise import Key, generator_for
from torchmep.models.stochastic.optimiser import Adam, pace

ROUND = 250  # steps, from the warm-up to a step size of nothing
_FIT, _ALONE, _RELAX = range(3)  # streams; a string's keys are longer


class NoisyModel(Model):
    """A `Model` that gives `estimate` in place of `elbo` and `step`. All its noise comes from the generator.

    Example:
        >>> import torch
        >>> class Hill(torchmep.NoisyModel):
        ...     def __init__(self, x):
        ...         super().__init__()
        ...         self.x = torch.nn.Parameter(torch.tensor(x))
        ...     def estimate(self, batch, generator):
        ...         return -((self.x + 0.1 * torch.randn((), generator=generator)) ** 2)
        >>> Hill(1.0).differs_from(Hill(2.0), None)
        True
    """

    learning_rate = 0.01  # of a bead, at the start of a string
    fewest_draws: ClassVar[int] = 32  # at each point of a path
    most_draws: ClassVar[int] = 2048

    @abstractmethod
    def estimate(self, batch: Any, generator: torch.Generator) -> Tensor:
        """One unbiased draw of the ELBO of all the data, from what `minibatch` or `scoring_batch` gave."""

    # What a family may refine.

    def minibatch(self, data: Any, generator: torch.Generator) -> Any:
        """The data of one step. The beads share it."""
        return data

    def scoring_batch(self, data: Any, generator: torch.Generator) -> Any:
        """The data of one score."""
        return data

    def gradients(self, batch: Any, generator: torch.Generator) -> list[Tensor]:
        """Of one estimate, for each of `trainable()`."""
        free = self.trainable()
        with torch.enable_grad():
            value = self.estimate(batch, generator)
            found = torch.autograd.grad(value, free, allow_unused=True) if value.requires_grad else ()
        if all(gradient is None for gradient in found):
            raise InputError(
                "the objective has no gradient; compute it from the parameters with torch operations"
            )
        return [torch.zeros_like(p) if g is None else g for p, g in zip(free, found, strict=True)]

    def ascend(self, batch: Any, generator: torch.Generator, rate: float) -> None:
        """One step, in place. `rate` falls from `learning_rate` to nothing."""
        self.optimiser.ascend(self.trainable(), self.gradients(batch, generator), rate)

    def ascend_together(
        self, beads: Sequence[Self], batch: Any, generators: Sequence[torch.Generator], rate: float
    ) -> None:
        """The steps of several beads, for a model that can take them at once."""
        self.each(lambda pair: pair[0].ascend(batch, pair[1], rate), zip(beads, generators, strict=True))

    def refresh(self, data: Any) -> None:
        """Recompute the buffers that follow from the parameters, such as batch statistics."""

    def fit_steps(self, data: Any) -> int:
        """How many steps a fit takes from `from_recipe`."""
        return 8 * ROUND

    def fit_step(self, data: Any, seed: int, step: int, steps: int) -> None:
        self.climb([self], data, (seed, _FIT, step), self.learning_rate * pace(step, steps))

    # What they all get.

    @cached_property
    def optimiser(self) -> Adam:
        """A copy starts a new one."""
        return Adam()

    def trainable(self) -> list[Tensor]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def climb(self, beads: Sequence[Self], data: Any, key: Key, rate: float) -> None:
        """One step of each bead, on a fresh minibatch and with noise of its own."""
        device = next(self.parameters()).device
        shared, *own = (generator_for((*key, number), device) for number in range(len(beads) + 1))
        self.ascend_together(beads, self.minibatch(data, shared), own, rate)

    def trained(self, data: Any, seed: int, steps: int = ROUND) -> Self:
        """A copy that has climbed as the end of a string does."""
        twin = self.copy()
        for step in range(steps):
            twin.climb([twin], data, (seed, _RELAX, step), self.learning_rate * pace(step, steps))
        twin.refresh(data)
        return twin.copy()

    def draws(self, data: Any, key: Key, numbers: Iterable[int]) -> NDArray[np.float64]:
        """Estimates of the ELBO. A key and a number give every model the same noise, which no step ever has."""
        with torch.no_grad():
            values = np.array([float(self._score(data, (*key, number))) for number in numbers])
        if not np.isfinite(values).all():
            raise InputError(
                "the objective is not finite at an end or between the ends; it must be finite there, "
                "and a lower learning_rate may keep it so"
            )
        return values

    def differs_from(self, other: Self, data: Any) -> bool:
        """Whether the two ELBOs are further apart than noise and rounding explain."""
        mine, theirs = (model.draws(data, (), range(32)) for model in (self, other))
        return are_apart(mine, theirs)

    def _score(self, data: Any, key: Key) -> Tensor:
        generator = generator_for(key, next(self.parameters()).device, scores=True)
        return self.estimate(self.scoring_batch(data, generator), generator)

    # The rest of the model protocol.

    def elbo(self, data: Any = None) -> Tensor:
        """The mean of a few draws, which are always the same ones. No step climbs it."""
        return torch.stack([self._score(data, (number,)) for number in range(self.fewest_draws)]).mean()

    def step(self, data: Any = None) -> None:
        self.climb([self], data, (0, _ALONE, self.optimiser.steps), self.learning_rate)

    def copy(self) -> Self:
        twin = independent_copy(self, (*self.shared_attributes, "optimiser"))
        vars(twin).pop("optimiser", None)
        return twin

    def towards(self, other: Self, fraction: float) -> Self:
        """Buffers that differ are blended too, as a first guess at what `refresh` would give."""
        blend = super().towards(other, fraction)
        for target, there in zip(blend.buffers(), other.buffers(), strict=True):
            if target.is_floating_point() and not target.equal(there):
                target.lerp_(there, fraction)
        return blend


def are_apart(first: NDArray[np.float64], second: NDArray[np.float64]) -> bool:
    """For paired draws. A broken model's vary so much that only the signs of the gaps may show it."""
    gaps = first - second
    gaps[np.abs(gaps) <= 1e-5 * np.abs(first).mean()] = 0  # rounding
    limit = 4.5 / math.sqrt(len(gaps))  # standard errors
    return bool(abs(gaps.mean()) > limit * gaps.std() or abs(np.sign(gaps).mean()) > limit)
