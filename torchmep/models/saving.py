"""From a record back to a model, and what it holds of a user's own model beyond what that inherits. Never code."""

from typing import Any, cast

import numpy as np
from torch import Tensor, nn

from torchmep.core.errors import InputError
from torchmep.core.storage import Record
from torchmep.corpus.word_rules import restored
from torchmep.models.config import Recipe
from torchmep.models.copying import MODULE_FIELDS


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_plain(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biuf"
    return isinstance(value, Tensor | np.number | str | int | float | None)


def own_part(model: nn.Module, inherited: nn.Module) -> Record:
    """`inherited` is what `from_record` gives back of the model."""
    names = sorted(vars(model).keys() - vars(inherited).keys() - MODULE_FIELDS - {"recipe", "backend"})
    plain = {name: vars(model)[name] for name in names if _is_plain(vars(model)[name])}
    return {
        "state": dict(model.state_dict()),
        "parameters": {name: parameter.requires_grad for name, parameter in model.named_parameters()},
        "attributes": plain,
        "tuples": [name for name, value in plain.items() if isinstance(value, tuple)],
        "unsaved": [name for name in names if name not in plain] + list(model._modules),
    }


def _add_own_part(inherited: nn.Module, part: Record) -> None:
    if part["unsaved"]:
        name = type(inherited).__name__
        raise InputError(
            f"a file cannot hold {name}.{part['unsaved'][0]}; build a {name} of the same shape, and pass it as model="
        )
    for name, value in part["attributes"].items():
        setattr(inherited, name, tuple(value) if name in part["tuples"] else value)
    for name, value in part["state"].items():
        if name in part["parameters"]:
            setattr(inherited, name, nn.Parameter(value, part["parameters"][name]))
        elif name != "_extra_state":
            inherited.register_buffer(name, value)
    inherited.load_state_dict(part["state"])


def model_from(saved: Record, named: Any) -> Any:
    """The model of which `Model.saved` gave this record. `named` is its class, or an instance."""
    if isinstance(saved.get("vocabulary"), list):
        saved = saved | {"vocabulary": restored(saved["vocabulary"], saved)}
    if isinstance(named, nn.Module) and saved.get("$own", {}).get("unsaved"):
        model = cast(Any, named).with_state(saved["$own"]["state"])
    else:
        model = named.from_record(saved)
        if "$own" in saved:
            _add_own_part(model, saved["$own"])
    if saved.get("$recipe"):
        model.recipe = Recipe.from_record(saved["$recipe"])
    if saved.get("$names"):
        model.given_names = tuple(saved["$names"])
    return model
