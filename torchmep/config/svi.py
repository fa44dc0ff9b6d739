"""The `svi` settings."""

from dataclasses import dataclass

from torchmep.core.checks import require_between, require_choice, require_whole
from torchmep.core.errors import InputError


@dataclass
class SVIConfig:
    """How a topic model is fitted. None is a default that follows the start and the corpus.

    Example:
        >>> textbook = torchmep.SVIConfig(start="random", passes=10, batch_size=128)
    """

    start: str = "collapsed"  # or "random"
    sweeps: int | None = None  # of the collapsed start
    passes: int | None = None
    batch_size: int | None = None
    delay: float | None = None  # τ in the step size (τ + t)^−κ
    forgetting: float = 0.7  # κ
    temperature: float | None = None  # of the sweeps

    def __post_init__(self) -> None:
        require_choice("svi.start", self.start, ("collapsed", "random"))
        for key in "sweeps", "passes", "batch_size":
            if getattr(self, key) is not None:
                require_whole(f"svi.{key}", getattr(self, key), 1)
        for key in "sweeps", "temperature":
            if getattr(self, key) is not None and self.start == "random":
                raise InputError(
                    f"svi.{key} sets the collapsed start, and this start is random; leave it out"
                )
        if self.temperature is not None:
            require_between("svi.temperature", self.temperature, 0.5, 3)
        if self.delay is not None:
            require_between("svi.delay", self.delay, 1, 1e12)
        require_between("svi.forgetting", self.forgetting, 0, 1)
