"""The settings that topic models share."""

from dataclasses import dataclass
from typing import Any

from torchmep.config import MAX_TOPICS, PRIOR_RANGE
from torchmep.core.checks import require_between, require_whole
from torchmep.core.errors import InputError
from torchmep.models.config import FamilyConfig
from torchmep.models.registry import DEFAULT_FAMILY

AUTO = "auto"
PRIORS = "alpha", "eta"


@dataclass
class ModelConfig(FamilyConfig):
    """A topic model's size and priors. `alpha` is on each document's proportions, and `eta` on each topic's words."""

    name: str = DEFAULT_FAMILY
    topics: Any = 10  # or "auto"
    alpha: Any = 0.1  # or a value for each topic; or "auto", which learns those
    eta: Any = 0.1  # or "auto"

    def __post_init__(self) -> None:
        if self.topics != AUTO:
            require_whole("model.topics", self.topics, 1, MAX_TOPICS)
        self.alpha = self.alpha.tolist() if hasattr(self.alpha, "tolist") else self.alpha
        if isinstance(self.alpha, list | tuple):
            self.alpha = [_prior("model.alpha", value, False) for value in self.alpha]
            if len(self.alpha) != self.topics:
                raise InputError(
                    f"model.alpha has {len(self.alpha)} values for {self.topics} topics; give one, or one for each"
                )
        else:
            self.alpha = _prior("model.alpha", self.alpha, True)
        self.eta = _prior("model.eta", self.eta, True)

    def priors_in_words(self) -> str:
        alpha = (
            f"from {min(self.alpha):.3g} to {max(self.alpha):.3g}"
            if isinstance(self.alpha, list)
            else f"= {self.alpha:.4g}"
        )
        return f"α {alpha} and η = {self.eta:.4g}"

    def learned(self) -> list[str]:
        return [name for name in PRIORS if getattr(self, name) == AUTO]


@dataclass
class KeywordConfig(ModelConfig):
    """For a family whose topics can be named beforehand."""

    keywords: Any = None  # each name's words, or a file of them

    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in super().settings().items() if value is not None}


def _prior(key: str, value: Any, may_be_learned: bool) -> Any:
    if may_be_learned and isinstance(value, str) and value == AUTO:
        return value
    require_between(key, value, *PRIOR_RANGE)
    return float(value)
