"""What `FunctionModel` and `StochasticModel` share: a user's function of a tensor or a module, and its symmetries."""

import copy
import math
import re
from abc import abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from torchmep.core.errors import InputError
from torchmep.models.networks.matching import Units, match, relabel, tensors_of
from torchmep.models.networks.modules import apart_from_pyro, copyable
from torchmep.models.networks.symmetries import hidden_layers
from torchmep.models.protocol import Model, Pairing, norm
from torchmep.models.stochastic.noise import as_global, generator_for

Align = Callable[[Any, Any], Any]
_SAMPLERS = re.compile(
    r"rand(n|int|perm)?(_like)?|(log_)?normal_?|bernoulli_?|multinomial|poisson|binomial|gumbel_softmax"
    r"|(uniform|exponential|cauchy|geometric|random)_|_standard_gamma|_sample_dirichlet"
)


class _Sampling(TorchFunctionMode):
    """Notices a draw from any of torch's generators."""

    has_drawn = False

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.has_drawn |= bool(_SAMPLERS.fullmatch(getattr(function, "__name__", "")))
        return function(*args, **kwargs or {})


class WrappedFunction(Model):
    """The point is `x`, a copy of the user's tensor or module."""

    unit = "evaluation"
    shared_attributes = ("function", "align", "layers")
    function: Callable[..., Tensor]
    align: Align | None = None
    layers: list[Units] | None = None  # the hidden units, once the function has been run on its data

    def __init__(self, function: Callable[..., Tensor], start: Any, align: Align | None) -> None:
        super().__init__()
        vars(self).update(function=function, align=align)  # not submodules, even if they are modules
        self.x: Any
        if isinstance(start, nn.Module):
            with copyable(start):
                self.x = copy.deepcopy(start)
        else:
            is_float = isinstance(start, Tensor) and start.is_floating_point()
            values = start.detach().clone() if is_float else torch.tensor(np.array(start, float))
            self.x = nn.Parameter(values.contiguous())
        if not callable(function) or not self.trainable():
            raise InputError(
                f"{type(self).__name__} takes a function, then a tensor or a module with parameters"
            )
        if not (align is None or callable(align)):
            raise InputError(
                "align must be a function of two points; to align nothing, set string.align=false"
            )
        self.reach = norm(self.point()) or 1.0  # the problem's length scale

    @abstractmethod
    def differs_from(self, other: Self, data: Any) -> bool:
        """Whether the objective can tell the two apart."""

    def extra_repr(self) -> str:
        return (
            f"x={np.array2string(self.x.numpy(force=True), threshold=20)}"
            if isinstance(self.x, Tensor)
            else ""
        )

    def trainable(self) -> list[Tensor]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def copy(self) -> Self:
        with copyable(self) if self._modules else nullcontext():
            return super().copy()

    def perturb(self, generator: torch.Generator) -> None:
        self._scatter(generator, 1e-3 * self.reach)

    def paired_with(self, other: Self, data: Any, most_bytes: float, seed: int) -> Pairing[Self]:
        pairing = super().paired_with(other, data, most_bytes, seed)
        mine, theirs = pairing.first, pairing.second
        mine.reach = theirs.reach = max(self.euclidean_distance(other), 0.01 * self.reach)
        notes = mine._prepare_with(theirs, data)
        return replace(pairing, notes=(*pairing.notes, *notes))

    def aligned_to(self, reference: Self) -> Self:
        """By `align`, or else with each layer's hidden units permuted and negated to match the reference's."""
        twin = self.copy()
        if align := self.align or reference.align:
            moved = align(*(end.x if end._modules else end.x.detach() for end in (reference.copy(), twin)))
            if isinstance(moved, nn.Module):
                twin.x.load_state_dict(moved.state_dict())
            elif moved is not None:
                twin.x.detach().copy_(moved.clone())
        elif self._modules:
            layers = self._without_data()._hidden_layers(None)[0] if self.layers is None else self.layers
            match(twin.x, reference.x, layers)
        return twin

    def _prepare_with(self, other: Self, data: Any) -> list[str]:
        """Check the two ends' function, and find its symmetries. Returns notes for the result."""
        if self.align or other.align:
            if other.differs_from(other.aligned_to(self), data):
                raise InputError(
                    "align changes the objective; it may only apply a symmetry to its second argument"
                )
            return []
        layers, refused = other._hidden_layers(data) if self._modules else ([], [])
        self.layers = other.layers = layers
        remedy = "so a barrier may come from a symmetry; if the objective has one, give align="
        if not layers:
            return [
                f"The ends were not aligned, since no hidden units were found that can be relabelled, {remedy}."
            ]
        return [f"The units of {', '.join(refused)} were not aligned, {remedy}."] if refused else []

    def _hidden_layers(self, data: Any) -> tuple[list[Units], list[str]]:
        def keeps_objective(units: Units, order: Tensor, signs: Tensor) -> bool:
            twin = self.copy()
            relabel(twin.x, units, order, signs)
            return not self.differs_from(twin, data)

        watched = self.copy()
        return hidden_layers(watched.x, lambda: watched._drawn(data, 0), keeps_objective)

    def _without_data(self) -> Self:
        """For `torchmep.align`, which has none. Where the function needs data, the module's outputs stand in."""
        twin = self.copy()
        try:
            twin._drawn(None, 0)
        except TypeError as error:
            first = next((item for item in tensors_of(self.x).values() if item.ndim == 2), None)
            if first is None:
                raise InputError(
                    "these models can only be aligned on their data; connect does that"
                ) from error
            inputs = torch.randn(64, first.shape[1], generator=torch.Generator().manual_seed(0)).to(first)
            twin.function = lambda module: module(inputs).sigmoid().sum()
        return twin

    def _called(self, data: Any) -> Tensor:
        with apart_from_pyro() if self._modules else nullcontext():
            value = self.function(self.x) if data is None else self.function(self.x, data)
        if not isinstance(value, Tensor) or value.numel() != 1:
            raise InputError("the function must return one number, as a torch tensor")
        return value.reshape(())

    def _drawn(self, data: Any, number: int) -> float:
        """The function's value, with torch's global generator in a state that depends on the number alone."""
        with as_global(generator_for((number,), self.trainable()[0].device, scores=True)):
            return self._called(data).item()

    def _samples(self, data: Any) -> bool:
        """Whether the function draws random numbers, even if it fixes their seed."""
        with _Sampling() as sampling, torch.no_grad():
            self._drawn(data, 0)
        return sampling.has_drawn

    def _scatter(self, generator: torch.Generator, distance: float) -> None:
        spread = distance / math.sqrt(sum(parameter.numel() for parameter in self.trainable()))
        for parameter in self.trainable():
            parameter.detach().add_(spread * torch.randn(parameter.shape, generator=generator).to(parameter))
