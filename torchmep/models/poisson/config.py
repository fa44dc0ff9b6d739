"""The settings of Poisson factorisation."""

from dataclasses import dataclass

from torchmep.config import PRIOR_RANGE
from torchmep.core.checks import require_between
from torchmep.models.topic.config import KeywordConfig


@dataclass
class PoissonConfig(KeywordConfig):
    """α and η are the shapes of Gamma priors. They share one rate, since only the product of two would matter."""

    name: str = "poisson"
    rate: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_between("model.rate", self.rate, *PRIOR_RANGE)
