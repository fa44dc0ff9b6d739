"""Copy and call a user's module without changing it, or anything that it shares with the rest of the program."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase
from torch.overrides import TorchFunctionMode


class _DetachingCopies(TorchFunctionMode):
    """A module may keep a result of its last call, such as a KL term, and `deepcopy` refuses its graph."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return function(*args, **kwargs or {})


@contextmanager
def copyable(module: nn.Module) -> Iterator[None]:
    """Inside, it can be deep-copied. A Pyro guide forgets its model when that happens, so it is reminded."""
    fields = [(vars(part), dict(vars(part))) for part in module.modules()]
    try:
        with _DetachingCopies():
            yield
    finally:
        for now, before in fields:
            now.update(before)


@contextmanager
def apart_from_pyro(state: dict[str, Any] | None = None) -> Iterator[None]:
    """Pyro's modules use their own parameters, and its global store is afterwards as it was.

    Meanwhile the store holds `state`, or else what `pyro.param` put there.
    """
    if (pyro := sys.modules.get("pyro")) is None:
        yield
        return
    store = pyro.get_param_store()
    with store.scope(state or without_modules(store.get_state())):
        yield


def without_modules(state: Mapping[str, Any]) -> dict[str, Any]:
    """A state of Pyro's store, less the parameters of modules. A module would take them for its own."""
    names = [name for name, item in state["params"].items() if not isinstance(item, nn.Parameter)]
    return {part: {name: entries[name] for name in names} for part, entries in state.items()}


def norms_of(module: nn.Module) -> list[Any]:
    """Its layers that keep batch statistics."""
    return [part for part in module.modules() if isinstance(part, _NormBase) and part.track_running_stats]


@contextmanager
def _with_fields(parts: list[Any], **fields: Any) -> Iterator[None]:
    before = [{name: getattr(part, name) for name in fields} for part in parts]
    for part in parts:
        vars(part).update(fields)
    try:
        yield
    finally:
        for part, old in zip(parts, before, strict=True):
            vars(part).update(old)


def keeping_statistics(norms: list[Any], is_step: bool) -> Any:
    """A context in which they stay as they are. A step normalises by its own batch, whatever the layers' mode."""
    return _with_fields(
        [norm for norm in norms if is_step or norm.training], training=True, track_running_stats=False
    )


def refresh_statistics(norms: list[Any], run: Callable[[int], Any], runs: int) -> None:
    """Replace them with their means over `run(0)`, `run(1)` and so on."""
    with _with_fields(norms, training=True, momentum=None), torch.no_grad():
        for norm in norms:
            norm.reset_running_stats()
        for number in range(runs):
            run(number)
