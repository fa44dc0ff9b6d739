"""The `string` settings."""

from dataclasses import asdict, dataclass
from typing import Any

from torchmep.core.checks import require_between, require_choice, require_seed, require_whole

MAX_BEADS = 10_000
METRICS = ("natural", "euclidean")
PLACES = ("memory", "scratch")  # settings that only say where the beads go


@dataclass
class StringConfig:
    """How two optima are connected.

    Example:
        >>> comparable = torchmep.StringConfig(schedule="fixed", beads=15, iterations=200)
    """

    beads: int = 15
    # "refine" adds beads until the verdict is clear, "converge" stops when the beads stop rising,
    # and "fixed" runs exactly `iterations`.
    schedule: str = "refine"
    iterations: int | None = None  # None is 200 when fixed, and otherwise at most 2,000
    max_beads: int = 120
    relax: bool = True
    relax_updates: int = 10_000  # at most, for each end
    align: bool = True
    metric: str = "natural"  # the model's own distance, or "euclidean"
    flat: float | None = None  # nats per observation; None is the model's level
    tolerance: float | None = None  # the bound's slack, likewise; None is a tenth of the model's level
    better: bool = True  # look for a better optimum under the inner beads
    saddle: bool = True  # where refining ends at a barrier, climb to its pass
    memory: float | None = None  # GB for the beads, which go to disk past it; None follows the free memory
    documents: str = "train"  # or "heldout"; for the command line, which does the split
    draws: int | None = None  # of a noisy ELBO, at most, at each point of a path; None is the model's number
    seed: int = 0
    sample: int | None = None  # run the string on this many documents only; None is all
    scratch: str | None = None  # the folder for beads on disk; None is the run's own, or a temporary one

    def __post_init__(self) -> None:
        require_whole("string.beads", self.beads, 3, MAX_BEADS)
        require_whole("string.max_beads", self.max_beads, 3, MAX_BEADS)
        require_choice("string.schedule", self.schedule, ("refine", "converge", "fixed"))
        if self.iterations is not None:
            require_whole("string.iterations", self.iterations, 0)
        require_whole("string.relax_updates", self.relax_updates, 1)
        require_choice("string.metric", self.metric, METRICS)
        if self.flat is not None:
            require_between("string.flat", self.flat, 0, 1e300)
        if self.tolerance is not None:
            require_between("string.tolerance", self.tolerance, 1e-12, 1e300)
        if self.memory is not None:
            require_between("string.memory", self.memory, 1e-6, 1e6)
        require_choice("string.documents", self.documents, ("train", "heldout"))
        if self.draws is not None:
            require_whole("string.draws", self.draws, 4)
        if self.sample is not None:
            require_whole("string.sample", self.sample, 1)
        require_seed("string.seed", self.seed)

    @property
    def budget(self) -> int:
        default = 200 if self.schedule == "fixed" else 2000
        return default if self.iterations is None else self.iterations

    @property
    def most_beads(self) -> int:
        return max(self.beads, self.max_beads) if self.schedule == "refine" else self.beads

    def key(self) -> dict[str, Any]:
        """The settings that a result depends on."""
        return {name: value for name, value in asdict(self).items() if name not in PLACES}
