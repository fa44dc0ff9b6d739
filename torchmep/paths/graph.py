"""Many optima, and the links that join them."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from torchmep.models.protocol import Model
from torchmep.paths.connection import Connection
from torchmep.paths.profile import Profile


@dataclass
class Optima:
    """Distinct optima, best first."""

    models: list[Model] = field(default_factory=list)
    elbos: list[float] = field(default_factory=list)
    starts: list[list[int]] = field(default_factory=list)  # the starts that reached each

    def add(self, model: Model, elbo: float, start: int) -> None:
        for known, starts in zip(self.models, self.starts, strict=True):
            if known.shift(model.aligned_to(known)) < model.resolution:
                starts.append(start)
                return
        rank = bisect_right(self.elbos, -elbo, key=lambda value: -value)
        self.models.insert(rank, model)
        self.elbos.insert(rank, elbo)
        self.starts.insert(rank, [start])


@dataclass(frozen=True)
class Link:
    """A connection between two of many optima, without its beads."""

    optima: tuple[int, int]  # the better, then the worse
    figures: dict[str, Any]  # `Connection.scalars()`, and the distance between the ends
    profile: Profile
    line: Profile

    @classmethod
    def of(cls, better: int, worse: int, connection: Connection) -> Self:
        beads = connection.path.models
        figures = connection.scalars() | {"distance": beads[0].distance(beads[-1])}
        return cls((better, worse), figures, connection.profile, connection.line)

    def floor(self, elbos: Sequence[float]) -> float:
        """Measured from the optima's ELBOs, since the ends of a noisy link have climbed on from there."""
        return min(elbos[end] for end in self.optima) - self.figures["barrier"]

    @property
    def is_flat(self) -> bool:
        return self.figures["verdict"] in ("flat", "same_optimum")


def span(optima: Sequence[Model], connect: Callable[[int, int], Link], tries: int = 1) -> list[Link]:
    """Link each optimum to the nearest better one and, while its links are not flat, to the next nearest.

    Links lead only upwards, so a chain between two optima passes through none lower than both. If its
    links are flat, so is the chain.
    """
    links = []
    for worse in range(1, len(optima)):
        distances = [better.distance(optima[worse].aligned_to(better)) for better in optima[:worse]]
        for better in np.argsort(distances, kind="stable")[:tries].tolist():
            links.append(connect(better, worse))
            if links[-1].is_flat:
                break
    return links


def best_chains(elbos: Sequence[float], links: Sequence[Link]) -> tuple[NDArray[np.float64], list[Link]]:
    """(optima, optima) barriers in nats over the chain with the highest floor, and the links that those use."""
    floors, groups, used = np.diag(elbos).astype(float), np.arange(len(elbos)), []
    for link in sorted(links, key=lambda link: -link.floor(elbos)):
        first, second = (groups == groups[end] for end in link.optima)
        if not (first & second).any():
            floors[np.ix_(first, second)] = floors[np.ix_(second, first)] = link.floor(elbos)
            groups[second] = groups[link.optima[0]]
            used.append(link)
    return np.maximum(np.minimum.outer(elbos, elbos) - floors, 0), used
