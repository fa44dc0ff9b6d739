"""The families that a name can ask for. Each is imported on first use, so settings are checked without torch."""

from dataclasses import fields
from pkgutil import resolve_name
from typing import Any, NamedTuple

from torchmep.core.checks import require_choice
from torchmep.core.errors import InputError
from torchmep.models.config import FamilyConfig


class Family(NamedTuple):
    config: str  # classes, from this folder
    model: str
    kind: str = ""  # in saved files, where that is not the family's name


_MEAN_FIELD = "mean_field.model:MeanFieldVariational", "mean_field"
FAMILIES = {
    "lda": Family("lda.config:LDAConfig", "lda.model:LDAVariational"),
    "poisson": Family("poisson.config:PoissonConfig", "poisson.model:PoissonFactorisation"),
    "deep": Family("deep.config:DeepConfig", "deep.model:DeepExponentialFamily"),
    "prodlda": Family("prodlda.config:ProdLDAConfig", "prodlda.model:ProdLDA"),
    "mixture": Family("mixture.config:MixtureConfig", "mixture.conjugate:GaussianMixtureVariational"),
    "corrected_mixture": Family(
        "mixture.config:CorrectedMixtureConfig", "mixture.corrected:CorrectedMixture"
    ),
    "gaussian": Family("mean_field.config:TargetConfig", *_MEAN_FIELD),
    "quartic": Family("mean_field.config:TargetConfig", *_MEAN_FIELD),
    "skewed": Family("mean_field.config:TargetConfig", *_MEAN_FIELD),
    "double_well": Family("mean_field.config:DoubleWellConfig", *_MEAN_FIELD),
}
DEFAULT_FAMILY = next(iter(FAMILIES))


def config_class(name: str) -> type[FamilyConfig]:
    require_choice("model", name, FAMILIES)
    return resolve_name(f"torchmep.models.{FAMILIES[name].config}")


def model_class(name: str) -> Any:
    require_choice("model", name, FAMILIES)
    return resolve_name(f"torchmep.models.{FAMILIES[name].model}")


def family_of_kind(kind: str) -> str | None:
    return next((name for name, family in FAMILIES.items() if kind == (family.kind or name)), None)


def require_known(keys: Any, config: type[FamilyConfig], name: str) -> None:
    """A setting of another family would silently do nothing."""
    known = [item.name for item in fields(config) if item.name != "name"]
    for key in keys:
        if key not in known:
            takes = ", ".join(f"model.{key}" for key in known) or "no settings"
            raise InputError(f"model.{key} does not apply to model={name}, which takes {takes}")
