"""The settings of ProdLDA."""

from dataclasses import dataclass, field
from typing import Any

from torchmep.config import MAX_TOPICS
from torchmep.core.checks import require_between, require_whole
from torchmep.core.errors import InputError
from torchmep.models.config import FamilyConfig
from torchmep.models.topic.config import AUTO


@dataclass
class ProdLDAConfig(FamilyConfig):
    name: str = "prodlda"
    topics: Any = 10  # or "auto"
    alpha: Any = 2.0  # of the Dirichlet that the logistic normal prior stands in for
    hidden: list[int] = field(default_factory=lambda: [100])  # the widths of the encoder's layers
    steps: int | None = None  # None follows the size of the corpus
    batch_size: int = 128

    def __post_init__(self) -> None:
        if self.topics != AUTO:
            require_whole("model.topics", self.topics, 1, MAX_TOPICS)
        require_between("model.alpha", self.alpha, 1e-3, 1e3)
        if not isinstance(self.hidden, list | tuple) or not 1 <= len(self.hidden) <= 20:
            raise InputError("model.hidden must list the widths of 1 to 20 layers, such as [100,100]")
        for width in self.hidden:
            require_whole("a width in model.hidden", width, 1, 10_000)
        self.alpha, self.hidden = float(self.alpha), list(map(int, self.hidden))
        if self.steps is not None:
            require_whole("model.steps", self.steps, 1)
        require_whole("model.batch_size", self.batch_size, 1)
