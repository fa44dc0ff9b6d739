"""A proved floor under the ELBO along a whole path.

On the straight line in φ between two nodes a and b, the ELBO is a convex log-normaliser plus a
concave entropy. The first lies above its tangents and the second above its chord, so

    L(t) ≥ (1 − t) L_a + t L_b − min(t P, (1 − t) Q),    P = KL(a ‖ b),  Q = KL(b ‖ a).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchmep.kernels.threads import spans, thread_count, thread_map
from torchmep.models.protocol import Node
from torchmep.paths.string_path import StringPath

_SHORTEST_PIECE = 2.0**-40
_MOST_NODES = 1000  # in one segment; past it the floor still holds, but is looser than asked
_WAVE = 8  # segments bisected against the same lowest node, so that threads cannot change the result


@dataclass(frozen=True)
class Profile:
    """The ELBO at a path's nodes, each one update above `path.at(position)`, and the floor between them."""

    position: NDArray[np.float64]  # in beads
    arc_length: NDArray[np.float64]  # from 0 to 1
    elbo: NDArray[np.float64]
    floor: NDArray[np.float64]  # one fewer: under the piece from each node to the next

    def barrier(self, lower_end: float) -> float:
        return max(0.0, lower_end - float(self.floor.min()))

    def barrier_seen(self, lower_end: float) -> float:
        return max(0.0, lower_end - float(self.elbo.min()))

    def segment_floors(self) -> NDArray[np.float64]:
        return np.minimum.reduceat(self.floor, np.searchsorted(self.position, np.arange(self.position[-1])))


class _Piece(NamedTuple):
    start: float
    end: float
    start_elbo: float
    end_elbo: float
    floor: float


def piece_floor(start: Node, end: Node) -> float:
    forward, backward = (max(divergence, 0.0) for divergence in start.divergences(end))
    crossing = backward / (forward + backward) if backward else 0.0
    return min(start.elbo, end.elbo, (1 - crossing) * start.elbo + crossing * (end.elbo - forward))


def certify(
    path: StringPath,
    data: Any,
    tolerance: float,
    lower_end: float = np.inf,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Profile:
    """Bisect until no floor lies more than `tolerance` nats under the lowest node or `lower_end`."""
    beads = path.models

    def node(position: float) -> Node:
        found = (beads[int(position)] if position % 1 == 0 else path.at(position)).node(data)
        assert found is not None
        return found

    def whole_segments(span: tuple[int, int]) -> list[list[_Piece]]:
        pieces, left = [], node(span[0])
        for segment in range(*span):
            right = node(segment + 1)
            pieces.append([_Piece(segment, segment + 1, left.elbo, right.elbo, piece_floor(left, right))])
            left = right
        return pieces

    def bisected(segment: int, lowest: float) -> list[_Piece]:
        # Depth first, so that only a few nodes are in memory.
        pieces: list[_Piece] = []
        start, left, pending = float(segment), node(segment), [(segment + 1.0, node(segment + 1))]
        while pending:
            end, right = pending[-1]
            floor = piece_floor(left, right) if end - start < 1 else segments[segment][0].floor
            if floor < lowest - tolerance and end - start > _SHORTEST_PIECE and len(pieces) < _MOST_NODES:
                pending.append(((start + end) / 2, node((start + end) / 2)))
                lowest = min(lowest, pending[-1][1].elbo)
            else:
                pieces.append(_Piece(start, end, left.elbo, right.elbo, floor))
                start, left = pending.pop()
        return pieces

    def lowest_node() -> float:
        return min(lower_end, *(min(p.start_elbo, p.end_elbo) for pieces in segments for p in pieces))

    segments = [
        pieces for run in thread_map(whole_segments, spans(len(beads) - 1, thread_count())) for pieces in run
    ]
    waiting = sorted(range(len(segments)), key=lambda segment: segments[segment][0].floor)
    wave_size = 2  # the first finds a low node cheaply, which spares the others
    while True:
        lowest = lowest_node()
        waiting = [segment for segment in waiting if segments[segment][0].floor < lowest - tolerance]
        on_progress(len(segments) - len(waiting), len(segments))
        if not waiting:
            break
        wave, waiting, wave_size = waiting[:wave_size], waiting[wave_size:], _WAVE
        for segment, pieces in zip(
            wave, thread_map(lambda s, low=lowest: bisected(s, low), wave), strict=True
        ):
            segments[segment] = pieces

    table = np.array([piece for pieces in segments for piece in pieces], float)
    position, elbo = np.append(table[:, 0], table[-1, 1]), np.append(table[:, 2], table[-1, 3])
    return Profile(
        position, np.interp(position, np.arange(len(beads)), path.arc_lengths()), elbo, table[:, 4]
    )
