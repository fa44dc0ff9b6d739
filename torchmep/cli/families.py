"""The `model` settings: a family from the registry, or a class of the user's own. Imports no torch."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from omegaconf import DictConfig, OmegaConf

from torchmep.core.errors import InputError
from torchmep.models.registry import DEFAULT_FAMILY, FAMILIES, config_class, model_class, require_known

TARGET = "_target_"
_ANY_MODEL = {"path": None, TARGET: None}


def _typed(arguments: Sequence[str]) -> dict[str, str]:
    return {key.lstrip("+"): value for key, _, value in (item.partition("=") for item in arguments)}


def family_in(arguments: Sequence[str]) -> str:
    typed = _typed(arguments)
    return typed.get("model.name", typed.get("model", DEFAULT_FAMILY))


def model_node(arguments: Sequence[str]) -> DictConfig:
    """The defaults of the family that the arguments name. Where they leave it open, any key passes for now."""
    typed, name = _typed(arguments), family_in(arguments)
    has_own_presets = any(
        key.startswith(("-cd", "-cn", "-cp", "--config", "hydra.searchpath")) for key in typed
    )
    is_known = name in FAMILIES and f"model.{TARGET}" not in typed
    node = OmegaConf.create(_ANY_MODEL | (asdict(config_class(name)(name)) if is_known else {}))
    OmegaConf.set_struct(node, is_known and not has_own_presets)
    return node


def settings_in(model: Mapping[str, Any]) -> dict[str, Any]:
    unset = ["keywords"] if model.get("keywords") is None else []
    return {key: value for key, value in model.items() if key not in ("name", *_ANY_MODEL, *unset)}


def completed(model: Mapping[str, Any]) -> dict[str, Any]:
    """With the family's defaults filled in, and its checks passed."""
    if model[TARGET]:
        return {**model, "name": model[TARGET]}
    name, assumed = model["name"], config_class(DEFAULT_FAMILY)().settings()
    config = config_class(name)
    # A preset of the user's own is merged over the default family's settings.
    given = {
        key: value
        for key, value in settings_in(model).items()
        if (key, value) not in assumed.items() or hasattr(config, key)
    }
    require_known(given, config, name)
    merged = OmegaConf.merge(OmegaConf.create({"model": config(name)}), {"model": given})
    settings: Any = OmegaConf.to_object(merged.model)
    return asdict(settings) | {key: model[key] for key in _ANY_MODEL}


def class_named(model: Mapping[str, Any]) -> Any:
    if not model[TARGET]:
        return model_class(model["name"])
    if str(Path.cwd()) not in sys.path:  # as under `python -m torchmep`, but last, so that it hides nothing
        sys.path.append(str(Path.cwd()))
    try:
        found = resolve_name(model[TARGET])
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"model.{TARGET}={model[TARGET]} cannot be imported ({error}); write module.Class"
        ) from error
    if not (isinstance(found, type) and issubclass(found, resolve_name("torchmep.models.protocol:Model"))):
        raise InputError(f"model.{TARGET}={model[TARGET]} is no subclass of torchmep.Model")
    return found
