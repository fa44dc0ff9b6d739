"""The ELBO along a path."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]


class Segment(NamedTuple):
    """The nodes from one bead to the next."""

    fraction: Numbers  # from 0 to 1
    elbo: Numbers
    floor: Numbers


@dataclass(frozen=True)
class Profile:
    """The ELBO at a path's nodes, each one update above `path.at(position)`, and the floor between them."""

    position: Numbers  # in beads
    arc_length: Numbers  # from 0 to 1
    elbo: Numbers
    floor: Numbers  # one fewer: under the piece from each node to the next

    @classmethod
    def of(cls, segments: Sequence[Segment], bead_arc_lengths: Numbers) -> Self:
        inner = (index + segment.fraction[:-1] for index, segment in enumerate(segments))
        position = np.concatenate([*inner, [len(segments)]])
        return cls(
            position,
            np.interp(position, np.arange(len(segments) + 1), bead_arc_lengths),
            np.concatenate([*(segment.elbo[:-1] for segment in segments), segments[-1].elbo[-1:]]),
            np.concatenate([segment.floor for segment in segments]),
        )

    def __repr__(self) -> str:
        return f"Profile(position, arc_length, elbo and floor at {len(self.elbo)} nodes; floor {self.floor.min():.8g})"

    @property
    def on_beads(self) -> NDArray[np.int64]:
        """Which nodes are beads."""
        return np.flatnonzero(self.position % 1 == 0)

    def segments(self) -> list[Segment]:
        return [
            Segment(self.position[a : b + 1] - index, self.elbo[a : b + 1], self.floor[a:b])
            for index, (a, b) in enumerate(pairwise(self.on_beads))
        ]

    def segment_floors(self) -> Numbers:
        return np.minimum.reduceat(self.floor, self.on_beads[:-1])

    def barrier(self, lower_end: float) -> float:
        return max(0.0, lower_end - float(self.floor.min()))

    def barrier_seen(self, lower_end: float) -> float:
        return max(0.0, lower_end - float(self.elbo.min()))
