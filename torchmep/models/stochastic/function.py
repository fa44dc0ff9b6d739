"""Any noisy, differentiable torch function as a model."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchmep.core.checks import require_between
from torchmep.core.errors import InputError
from torchmep.models.networks.modules import keeping_statistics, norms_of, refresh_statistics
from torchmep.models.protocol import norm
from torchmep.models.stochastic.base import NoisyModel
from torchmep.models.stochastic.noise import as_global, generator_for
from torchmep.models.wrapped import Align, WrappedFunction

_STEP = 1 / 50  # of how far a typical coordinate has to go
_REFRESHES = 8  # calls, over which batch statistics are averaged


class StochasticModel(WrappedFunction, NoisyModel):
    """Maximise the mean of `function(x)`, or of `function(x, data)` where data is given.

    `x` is a tensor, or an `nn.Module`, whose trainable parameters are then the point. Both are copied, and a
    module keeps its mode. The function takes its noise and its minibatches from torch's global generator.

    Args:
        function: Gives one unbiased draw of the ELBO, as a torch tensor.
        start: The point `x`.
        align: `align(reference, x)` gives `x` relabelled to lie near `reference`. By default, hidden units are.
        learning_rate: Adam's, at its largest. By default it follows the distance between the ends.

    Example:
        >>> import torch
        >>> def wells(x):
        ...     return -(((x + 0.1 * torch.randn(1)) ** 2 - 1) ** 2).sum()
        >>> ends = [torchmep.StochasticModel(wells, [start]) for start in (-1, 1)]
        >>> link = torchmep.connect(*ends, string=torchmep.StringConfig(beads=3, schedule="fixed"))
        >>> link.verdict, abs(link.barrier - 0.97**2) < 2 * link.barrier_error
        ('barrier', True)
    """

    def __init__(
        self,
        function: Callable[..., Tensor],
        start: Any,
        *,
        align: Align | None = None,
        learning_rate: float | None = None,
    ) -> None:
        super().__init__(function, start, align)
        self.has_own_rate = learning_rate is not None
        if learning_rate is not None:
            require_between("learning_rate", learning_rate, 1e-30, 1e30)
            self.learning_rate = learning_rate

    def differs_from(self, other: Self, data: Any) -> bool:
        return NoisyModel.differs_from(self, other, data)

    def estimate(self, batch: Any, generator: torch.Generator) -> Tensor:
        with as_global(generator), keeping_statistics(norms_of(self), is_step=torch.is_grad_enabled()):
            return self._called(batch)

    def refresh(self, data: Any) -> None:
        def run(number: int) -> None:
            with as_global(generator_for((number,), self.trainable()[0].device)):
                self._called(data)

        if norms := norms_of(self):
            refresh_statistics(norms, run, _REFRESHES)

    def flat_level(self, other: Self, data: Any) -> float:
        """Set by the straight line, so that the function's units do not matter.

        Where the line hardly dips, it is a dip that is small both beside one draw's noise and in nats.
        """
        aligned = other.aligned_to(self)
        draws = self._line_to(aligned, data)
        as_given = self._line_to(other, data) if aligned.euclidean_distance(other) else draws
        size = np.abs(draws[[0, -1]]).mean()
        negligible = min((draws[0] - draws[-1]).std() / 10, max(0.05, 1e-4 * size))
        rounding = 100 * torch.finfo(self.trainable()[0].dtype).eps * size
        return float(max(_depth(draws) / 50, _depth(as_given) / 1000, negligible, rounding))

    def shift(self, other: Self) -> float:
        return self.euclidean_distance(other) / self.reach

    def _line_to(self, other: Self, data: Any) -> NDArray[np.float64]:
        """(points, draws)"""
        draws = []
        for fraction in np.linspace(0, 1, 11).tolist():
            point = self.towards(other, fraction)
            point.refresh(data)
            draws.append(point.draws(data, (), range(8)))
        return np.array(draws)

    def _prepare_with(self, other: Self, data: Any) -> list[str]:
        for mine, theirs in zip(self.modules(), other.modules(), strict=True):
            theirs.training = mine.training
        if not self.has_own_rate:
            gaps = [a - b for a, b in zip(self.point(), other.point(), strict=True)]
            # The mean gap, weighted by itself, so that coordinates with nowhere to go do not count.
            typical = norm(gaps) ** 2 / (sum(float(gap.abs().sum()) for gap in gaps) or 1.0)
            least = self.reach / math.sqrt(sum(gap.numel() for gap in gaps))
            self.learning_rate = _STEP * max(typical, least)
        other.learning_rate = self.learning_rate
        self.refresh(data)
        other.refresh(data)
        if other.differs_from(self.towards(other, 1.0), data):
            raise InputError(
                "the two ends need the same function: it gives the second's parameters two ELBOs"
            )
        first, again, *rest = self.draws(data, (), [0, 0, *range(1, 16)])
        if not np.ptp([first, *rest]) and self._ignores_its_seed(data):
            raise InputError(
                "the function fixes its own seed, so the beads would fit that one draw and not the ELBO; "
                "take its noise from torch's global generator, and set string.seed"
            )
        foreign = (
            "The function has noise that is not from torch's generator, so the seed does not fix this result."
        )
        return [foreign] * (not math.isclose(first, again, rel_tol=1e-6)) + super()._prepare_with(other, data)

    def _ignores_its_seed(self, data: Any) -> bool:
        """It draws, but leaves the generator that it is given either alone or in one state, whatever its seed."""
        if not self.copy()._samples(data):
            return False
        states = []
        for number in 0, 1:
            with as_global(generator_for((number,), self.trainable()[0].device)), torch.no_grad():
                before = torch.get_rng_state()
                self.copy()._called(data)
                states.append(torch.get_rng_state())
        return states[1].equal(states[0]) or states[1].equal(before)


def _depth(draws: NDArray[np.float64]) -> float:
    """How far a line typically lies from its lower end."""
    heights = draws.mean(1)
    return float(np.median(np.abs(heights[1:-1] - heights[[0, -1]].min())))
