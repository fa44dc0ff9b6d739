"""Any differentiable torch function as a model."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from torchmep.core.errors import InputError
from torchmep.models.networks.modules import norms_of
from torchmep.models.protocol import backend_of, norm
from torchmep.models.wrapped import Align, WrappedFunction

_BEND = 0.25  # a step's gain may differ from what the gradient promises by this share
_LONGEST_STEP = 1 / 40  # of the way between the ends


class FunctionModel(WrappedFunction):
    """Maximise `function(x)`, or `function(x, data)` where data is given.

    `x` is a tensor, or an `nn.Module`, whose trainable parameters are then the point. Both are copied.
    A module is put in evaluation mode, because the objective must not be random; see `StochasticModel`.

    Args:
        function: Gives one number, as a torch tensor.
        start: The point `x`.
        align: `align(reference, x)` gives `x` relabelled to lie near `reference`. By default, hidden units are.

    Example:
        >>> ends = [torchmep.FunctionModel(lambda x: -((x**2 - 1) ** 2).sum(), [start]) for start in (-1, 1)]
        >>> round(torchmep.connect(*ends).barrier, 3)
        1.0
    """

    def __init__(self, function: Callable[..., Tensor], start: Any, *, align: Align | None = None) -> None:
        super().__init__(function, start, align)
        self.eval()
        self.stride: float | None = None  # the last step's size, as a multiple of the gradient

    def elbo(self, data: Any = None) -> Tensor:
        return self._called(data)

    def differs_from(self, other: Self, data: Any) -> bool:
        nudged, value = self.copy(), self.value(data)
        nudged._scatter(torch.Generator().manual_seed(0), 100 * self._precision() * norm(self.point()))
        rounding = 1e-5 * abs(value) + abs(nudged.value(data) - value)  # the second counts near a value of 0
        return abs(other.value(data) - value) > rounding

    def step(self, data: Any = None) -> None:
        """A gradient step, as long as the function stays nearly linear. Its scale does not matter."""
        free = self.trainable()
        with torch.enable_grad():
            value = self.elbo(data)
            found = torch.autograd.grad(value, free, allow_unused=True) if value.requires_grad else ()
        if all(gradient is None for gradient in found):
            raise InputError(
                "the function has no gradient; compute it from its argument with torch operations"
            )
        gradients = [torch.zeros_like(p) if g is None else g for p, g in zip(free, found, strict=True)]
        height, slope = value.item(), norm(gradients)
        if not math.isfinite(height + slope):
            raise InputError("the function or its gradient is not finite at an end or between the ends")
        if not slope:
            return
        origin, rounding = [p.detach().clone() for p in free], 4 * torch.finfo(value.dtype).eps * abs(height)
        stride = min(2 * (self.stride or math.inf), _LONGEST_STEP * self.reach / slope)
        with torch.no_grad():
            for _ in range(60):
                promised = stride * slope * slope
                if promised <= rounding:  # too small to be checked; the last size that passed is safe
                    stride = min(stride, self.stride or 0.0)
                for parameter, start, gradient in zip(free, origin, gradients, strict=True):
                    parameter.copy_(start + stride * gradient)
                if promised <= rounding:
                    return
                if abs(self.elbo(data).item() - height - promised) <= _BEND * promised + rounding:
                    self.stride = stride
                    return
                stride /= 2

    def flat_level(self, other: Self, data: Any) -> float:
        """A thousandth of the straight line's typical depth, so that the function's units do not matter."""
        values = [self.towards(other, fraction).value(data) for fraction in np.linspace(0, 1, 17).tolist()]
        depth = np.median(np.abs(np.array(values[1:-1]) - min(values[0], values[-1])))
        return max(1e-3 * float(depth), 100 * self._precision() * max(map(abs, values)), 1e-290)

    def shift(self, other: Self) -> float:
        # Values stop changing at about the square root of the precision.
        return max(0.0, self.euclidean_distance(other) / self.reach - 10 * math.sqrt(self._precision()))

    def coast(self, previous: Self, momentum: float) -> None:
        for point, before in zip(self.point(), previous.point(), strict=True):
            backend_of(self).coast(point, before, momentum, -math.inf)

    def restarted(self, data: Any, seed: int) -> Self:
        """Scattered around this point, about twice as far as it lies from the origin."""
        twin = self.copy()
        twin._scatter(torch.Generator().manual_seed(seed), 2 * self.reach)
        return twin

    def get_extra_state(self) -> float | None:
        return self.stride

    def set_extra_state(self, state: float | None) -> None:
        self.stride = state

    def _prepare_with(self, other: Self, data: Any) -> list[str]:
        values = [self.copy()._drawn(data, number) for number in (0, 1)]
        is_noisy = math.isfinite(sum(values)) and not math.isclose(*values, rel_tol=1e-6)
        if is_noisy or self.copy()._samples(data):
            raise InputError(
                "the function is noisy: it draws random numbers, and with a fixed seed the string would fit that one "
                "draw. Give it to torchmep.StochasticModel, without a seed; or draw its constants outside it"
            )
        pairs = zip(norms_of(self), norms_of(other), strict=True)
        if not all(mine.running_var.equal(theirs.running_var) for mine, theirs in pairs):
            raise InputError(
                "the two ends have different batch statistics; torchmep.StochasticModel refreshes them along the path"
            )
        notes = super()._prepare_with(other, data)
        return notes if len(list(self.parameters())) > 1 else []  # a single tensor is no network

    def _precision(self) -> float:
        return torch.finfo(self.trainable()[0].dtype).eps
