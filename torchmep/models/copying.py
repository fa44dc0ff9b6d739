"""Copies of a module that can change without changing each other."""

import copy
from collections.abc import Collection
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
from torch import Tensor, nn

from torchmep.core.scratch import copy_of, scratch_of

Module = TypeVar("Module", bound=nn.Module)
MODULE_FIELDS = frozenset(vars(nn.Module()))
_LARGE = 1 << 20  # bytes


def independent_copy(module: Module, shared: Collection[str]) -> Module:
    """An optimiser or any other attribute that refers to the parameters then refers to the copy's."""
    twin, fields = copy.copy(module), vars(module)
    memo: dict[int, Any] = {id(module): twin}
    for parameter in filter(scratch_of, module.parameters()):
        memo[id(parameter)] = type(parameter)(copy_of(parameter.data), parameter.requires_grad)
    for name in "_parameters", "_modules":
        vars(twin)[name] = copy.deepcopy(fields[name], memo) if fields[name] else {}

    def copied(name: str, value: Any) -> Any:
        if (
            name not in shared
            and not isinstance(value, str | int | float | None)
            and not _is_data(value, module)
        ):
            with suppress(TypeError, RuntimeError):  # a lock, an open file, or a result with its graph
                return copy.deepcopy(value, memo)
        return value

    vars(twin)["_buffers"] = {name: copied(name, value) for name, value in module._buffers.items()}
    vars(twin).update({name: copied(name, fields[name]) for name in fields.keys() - MODULE_FIELDS})
    return twin


def _is_data(value: Any, module: nn.Module) -> bool:
    """Frozen, like a corpus, or too large to be the state of a step."""
    if isinstance(value, Tensor | np.ndarray):
        return value.nbytes > max(_LARGE, 2 * sum(parameter.nbytes for parameter in module.parameters()))
    return getattr(getattr(value, "__dataclass_params__", None), "frozen", False)
