"""A Pyro model and a fitted guide as a model. Pyro is imported on first use."""

import copy
from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from torchmep.core.errors import InputError
from torchmep.models.networks.modules import apart_from_pyro, copyable, without_modules
from torchmep.models.networks.symmetries import leaves_of
from torchmep.models.stochastic.function import StochasticModel
from torchmep.models.wrapped import Align


class Programs(nn.Module):
    """A model and its guide, with the parameters that they would find in Pyro's store."""

    def __init__(self, model: Callable[..., Any], guide: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.guide = model, guide
        owners = (getattr(program, "__self__", None) for program in (model, guide))  # of methods
        self.owners = nn.ModuleList(
            {id(owner): owner for owner in owners if isinstance(owner, nn.Module)}.values()
        )
        self.stored = nn.ParameterList()
        self.constraints: dict[str, Any] = {}  # by name, in the order of `stored`

    def keep(self, state: dict[str, Any]) -> None:
        """Copy these parameters of the store."""
        names = sorted(state["params"])
        self.stored = nn.ParameterList(state["params"][name].detach().clone() for name in names)
        self.constraints = {name: state["constraints"][name] for name in names}

    def store_state(self) -> dict[str, Any]:
        """For `pyro.get_param_store().scope(...)`, under which a guide that is a function is this point."""
        return {
            "params": dict(zip(self.constraints, self.stored, strict=True)),
            "constraints": dict(self.constraints),
        }


class PyroModel(StochasticModel):
    """The ELBO of a Pyro model and a fitted guide. They and Pyro's store are copied as they are now.

    `x.guide` is the guide at this point. Needs `pip install torchmep[pyro]`.

    Args:
        model: As for `pyro.infer.SVI`.
        guide: Likewise: an autoguide, a module, a module's method, or a function with `pyro.param`.
        args: What `SVI.step` gets.
        loss: By default `Trace_ELBO()`.
        align: As in `StochasticModel`. Its arguments have a `model` and a `guide`.
        learning_rate: Likewise.
        kwargs: What `SVI.step` gets.

    Example:
        >>> ends = [torchmep.PyroModel(model, guide, data) for guide in (a, b)]  # doctest: +SKIP
        >>> torchmep.connect(*ends).barrier_error  # doctest: +SKIP
    """

    def __init__(
        self,
        model: Callable[..., Any],
        guide: Callable[..., Any],
        *args: Any,
        loss: Any = None,
        align: Align | None = None,
        learning_rate: float | None = None,
        **kwargs: Any,
    ) -> None:
        try:
            import pyro
        except ImportError:
            raise InputError("PyroModel needs Pyro; run: pip install 'torchmep[pyro]'") from None
        objective = copy.copy(loss) or pyro.infer.Trace_ELBO()

        def elbo(programs: Programs, *data: Any) -> Tensor:
            if data:
                raise InputError("give the data to PyroModel, after the guide, and none to connect")
            with apart_from_pyro(programs.store_state()):
                return -objective.differentiable_loss(programs.model, programs.guide, *args, **kwargs)

        programs = Programs(model, guide)
        with copyable(programs):
            programs = copy.deepcopy(programs)
        programs.keep(without_modules(pyro.get_param_store().get_state()))
        _keep_only_used(programs, elbo)
        super().__init__(elbo, programs, align=align, learning_rate=learning_rate)

    def _prepare_with(self, other: Self, data: Any) -> list[str]:
        if self.x.constraints.keys() != other.x.constraints.keys():
            raise InputError("the two guides must have parameters of the same names")
        is_one_fit = self is not other and not self.euclidean_distance(other)
        warning = (
            "The ends have equal parameters. Pyro's store holds one fit at a time: call pyro.clear_param_store() "
            "before each fit, and make each PyroModel straight after its own."
        )
        return [warning] * is_one_fit + super()._prepare_with(other, data)


def _keep_only_used(programs: Programs, elbo: Callable[[Programs], Any]) -> None:
    """The store also holds other programs' parameters."""
    if isinstance(programs.guide, nn.Module) and not [*programs.parameters()]:
        raise InputError("the guide has no parameters yet; fit it first")
    with torch.random.fork_rng(), torch.enable_grad():
        value = elbo(programs)
    used = set(leaves_of(value)) if isinstance(value, Tensor) else set()
    if not used or used - set(programs.parameters()):
        raise InputError(
            "the model or the guide has parameters that cannot be copied; fit it first, and make any module that "
            "it uses an attribute of a module whose call or method is the guide"
        )
    state = programs.store_state()
    programs.keep(state | {"params": {name: item for name, item in state["params"].items() if item in used}})
