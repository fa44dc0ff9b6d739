"""The settings of the deep exponential family."""

from dataclasses import dataclass, field
from typing import Any

from torchmep.core.checks import require_between, require_whole
from torchmep.core.errors import InputError
from torchmep.models.poisson.config import PoissonConfig

MAX_LAYERS, MAX_UNITS = 8, 1000


@dataclass
class DeepConfig(PoissonConfig):
    """Poisson factorisation's settings, and the layers above its topics."""

    name: str = "deep"
    layers: Any = field(default_factory=lambda: [30, 10])  # the units of each, from the bottom up
    layer_shape: float = 0.1  # of the Gamma priors on their units and weights; smaller is sparser

    def __post_init__(self) -> None:
        super().__post_init__()
        layers = self.layers.tolist() if hasattr(self.layers, "tolist") else self.layers
        layers = [layers] if isinstance(layers, int) else layers
        if not isinstance(layers, list | tuple) or len(layers) > MAX_LAYERS:
            raise InputError(
                f"model.layers lists the units of up to {MAX_LAYERS} layers, as in [30,10]; not {self.layers!r}"
            )
        for units in layers:
            require_whole("each of model.layers", units, 1, MAX_UNITS)
        self.layers = list(map(int, layers))
        require_between("model.layer_shape", self.layer_shape, 0.1, 10)

    def priors_in_words(self) -> str:
        sizes = " and ".join(map(str, self.layers))
        above = f", with {sizes} units above the topics and a Gamma shape of {self.layer_shape:g} there"
        return super().priors_in_words() + (above if self.layers else "")
