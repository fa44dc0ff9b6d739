"""The commands' dataclasses as Hydra's schemas, and Hydra's complaints as one line."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.errors import MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from torchmep.cli.families import completed, model_node
from torchmep.cli.settings import (
    CompareConfig,
    ConnectConfig,
    ConvexityConfig,
    FitConfig,
    JobConfig,
    PrepareConfig,
    RenameConfig,
    SummarizeConfig,
    SurveyConfig,
    TransformConfig,
)
from torchmep.core.errors import InputError
from torchmep.models.registry import FAMILIES, config_class, require_known

SCHEMAS: dict[str, type] = {
    "fit": FitConfig,
    "connect": ConnectConfig,
    "transform": TransformConfig,
    "convexity": ConvexityConfig,
    "survey": SurveyConfig,
    "rename": RenameConfig,
    "compare": CompareConfig,
    "prepare": PrepareConfig,
    "summarize": SummarizeConfig,
}
_MORE_CHOICES = {
    "data": ". For a file, write data.path={}",
    "hydra": '. For other launchers, run pip install ".[launchers]"',
}


def register_schema(command: str, arguments: Sequence[str]) -> None:
    """Only this command's, since Hydra copies the whole store many times over."""
    schema = OmegaConf.structured(SCHEMAS[command])
    if "model" in schema:
        schema.model = model_node(arguments)
    ConfigStore.instance().store(f"{command}_schema", schema)


def flattened(settings: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _keys(command: str) -> list[str]:
    return [key for key, _ in flattened(OmegaConf.structured(SCHEMAS[command]))]


def _unknown(key: str, command: str, family: str = "") -> InputError:
    keys = _keys(command)
    if family in FAMILIES:
        if key.startswith("model.") and any(
            hasattr(config_class(other)(), key.split(".")[1]) for other in FAMILIES
        ):
            require_known([key.split(".")[1]], config_class(family), family)
        keys += ["model.path", *dict(flattened(config_class(family)().settings(), "model."))]
    keys += ["model.keywords"] * (family in FAMILIES and hasattr(config_class(family), "keywords"))
    nearest = [known for known in keys if known == f"{key}s"] + [
        known for known in keys if known.endswith(f".{key}")
    ]
    nearest = nearest or difflib.get_close_matches(key, keys, 1)
    hint = f"did you mean {nearest[0]}?" if nearest else f"see torchmep {command} --help"
    return InputError(f"{command} has no setting {key}; {hint}")


def checked(config: DictConfig, command: str) -> Any:
    """The command's dataclass. Hydra itself lets `+typo=3` through."""
    try:
        known = set(_keys(command))
        for key, _ in flattened(config):
            if key not in known and not (key.startswith("model.") and "model" in known):
                raise _unknown(key, command)
        merged: Any = OmegaConf.merge(SCHEMAS[command], config)
        if "model" in known:
            merged.model = completed(OmegaConf.to_container(merged.model, resolve=True))  # type: ignore[arg-type]
        return OmegaConf.to_object(merged)
    except OmegaConfBaseException as error:
        raise explain(error, command) from error


def settings_of(config: JobConfig) -> dict[str, Any]:
    return dict(flattened(asdict(config)))


def defaults_of(command: str, family: str) -> dict[str, Any]:
    model = config_class(family)().settings() if family in FAMILIES else {}
    return dict(flattened({**OmegaConf.structured(SCHEMAS[command]), "model": model}))


def explain(error: BaseException, command: str, family: str = "") -> InputError:
    cause = error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else error
    first_line = str(cause).strip().partition("\n")[0]
    if isinstance(cause, ConfigAttributeError | ConfigKeyError) and cause.full_key:
        return _unknown(cause.full_key, command, family)
    if isinstance(cause, OmegaConfBaseException) and cause.full_key:
        return InputError(f"{cause.full_key}: {first_line}")
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, name = str(error.missing_cfg_file).partition("/")
        hint = _MORE_CHOICES.get(group, "").format(name)
        return InputError(
            f"there is no {error.missing_cfg_file}; the choices are {', '.join(error.options)}{hint}"
        )
    if isinstance(error, OverrideParseException):
        return InputError(
            f"{error.override!r} is no setting; write key=value, as in data.path=a.csv, in quotes if it has spaces"
        )
    if first_line.startswith("Ambiguous value"):
        return InputError(f"{first_line}; add -m to sweep over the values")
    return InputError(f"{first_line.rstrip('.')}; see torchmep {command} --help")
