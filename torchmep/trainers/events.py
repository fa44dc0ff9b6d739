"""What trainers tell their callbacks. A callback is any function of one event."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchmep.core.storage import Record
from torchmep.models.protocol import Model
from torchmep.paths.connection import Connection
from torchmep.paths.profile import Profile


@dataclass(frozen=True)
class Progress:
    """One more unit of work is done. `state()` is what the trainer would need to go on from here."""

    stage: str
    done: int
    total: int | None
    state: Callable[[], Record]


@dataclass(frozen=True)
class FitStepped:
    """Sent a few times a stage. The ELBO costs a pass over the data, so it is computed only if called."""

    step: int  # sweeps and minibatches so far
    elbo: Callable[[], float]
    observations: float


@dataclass(frozen=True)
class FitFinished:
    model: Model
    data: Any
    settings: dict[str, Any]
    elbo: Callable[[], float]


@dataclass(frozen=True, kw_only=True)
class PathForecast:
    """Sent before paths that will take long, or need disk. As a string it is a message for the user."""

    documents: int
    paths: int
    seconds: float
    disk: float  # bytes of scratch files
    folder: Path

    def __str__(self) -> str:
        minutes = max(1, round(self.seconds / 60))
        time = f"{minutes / 60:,.1f} hours" if minutes > 90 else f"{minutes} minute{'s' * (minutes > 1)}"
        disk = (
            f"{max(self.disk / 1e9, 0.1):,.1f} GB of scratch disk in {self.folder}"
            if self.disk
            else "no scratch disk"
        )
        return (
            f"{'A path' if self.paths == 1 else f'{self.paths} paths'} on {self.documents:,} documents will take "
            f"about {time}, and {disk}. For a quicker proof about a sample only, set string.sample."
        )


@dataclass(frozen=True)
class BeadsMeasured:
    iteration: int
    elbos: NDArray[np.float64]
    arc_length: NDArray[np.float64]
    observations: float


@dataclass(frozen=True)
class PathCertified:
    iteration: int
    profile: Profile
    lower_end: float
    observations: float


@dataclass(frozen=True)
class StringFinished:
    connection: Connection
    settings: dict[str, Any]


Event = Progress | FitStepped | FitFinished | PathForecast | BeadsMeasured | PathCertified | StringFinished
Callback = Callable[[Event], None]


def broadcast(callbacks: Iterable[Callback]) -> Callback:
    listeners = list(callbacks)

    def emit(event: Event) -> None:
        for listener in listeners:
            listener(event)

    return emit
