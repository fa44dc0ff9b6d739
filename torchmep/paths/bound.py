"""A proved floor under the ELBO along a whole path.

On the straight line in φ between two nodes a and b, the ELBO is a convex log-normaliser plus a
concave entropy. The first lies above its tangents and the second above its chord, so

    L(t) ≥ (1 − t) L_a + t L_b − min(t P, (1 − t) Q),    P = KL(a ‖ b),  Q = KL(b ‖ a).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from torchmep.kernels.threads import spans, thread_count
from torchmep.models.protocol import Model, Node
from torchmep.paths.profile import Profile, Segment
from torchmep.paths.sampling import Target, sample_segment
from torchmep.paths.string_path import StringPath

_SHORTEST_PIECE = 2.0**-36
_MOST_NODES = 1000  # in one segment; past it the floor still holds, but is looser than asked
_WAVE = 8  # segments bisected against the same lowest node, so that threads cannot change the result


def is_conjugate(model: Model) -> bool:
    """Whether its floor can be proved. Other models' paths are sampled."""
    return type(model).node is not Model.node


def piece_floor(start: Node, end: Node) -> float:
    # In an exponential family, KL is how far the log-normaliser lies above its tangent.
    slope, rise = start.slopes(end)
    above_tangent = end.log_normaliser - start.log_normaliser - slope
    forward, backward = max(above_tangent, 0.0), max(rise - above_tangent, 0.0)
    crossing = backward / (forward + backward) if backward else 0.0
    return min(start.elbo, end.elbo, (1 - crossing) * start.elbo + crossing * (end.elbo - forward))


def _bisect(path: StringPath, data: Any, chosen: Sequence[int], target: Target) -> dict[int, Segment]:
    """Those segments, each halved until its floors reach the target. Depth first, to keep few nodes."""
    beads = path.models
    if not is_conjugate(beads[0]):
        sampled = beads[0].each(lambda index: sample_segment(path, data, index, target), chosen)
        return dict(zip(chosen, sampled, strict=True))

    def node(position: float) -> Node:
        return (beads[int(position)] if position % 1 == 0 else path.at(position)).node(data)

    def run(span: tuple[int, int]) -> dict[int, Segment]:
        found: dict[int, Segment] = {}
        for index in chosen[slice(*span)]:
            if index - 1 not in found:
                left = node(index)
            fractions, elbos = [0.0], [left.elbo]
            floors: list[float] = []
            pending = [(1.0, node(index + 1))]
            lowest = min(left.elbo, pending[0][1].elbo)
            while pending:
                end, floor = pending[-1][0], piece_floor(left, pending[-1][1])
                if (
                    floor < target(lowest)
                    and end - fractions[-1] > _SHORTEST_PIECE
                    and len(floors) < _MOST_NODES
                ):
                    middle = (fractions[-1] + end) / 2
                    pending.append((middle, node(index + middle)))
                    lowest = min(lowest, pending[-1][1].elbo)
                else:
                    left = pending.pop()[1]
                    fractions.append(end)
                    elbos.append(left.elbo)
                    floors.append(floor)
            found[index] = Segment(np.array(fractions), np.array(elbos), np.array(floors))
        return found

    runs = beads[0].each(
        run, spans(len(chosen), 2 * thread_count() - 1 if len(chosen) > _WAVE else len(chosen))
    )
    return {index: segment for found in runs for index, segment in found.items()}


def rough_profile(
    path: StringPath, data: Any, target: Target, known: Mapping[int, Segment] | None = None
) -> Profile:
    """A valid floor that is only as tight as `target` asks. `known` segments are not measured again."""
    segments = dict(known or {})
    segments |= _bisect(
        path, data, [index for index in range(len(path) - 1) if index not in segments], target
    )
    return Profile.of([segments[index] for index in range(len(path) - 1)], path.arc_lengths())


def certify(
    path: StringPath,
    data: Any,
    tolerance: float,
    lower_end: float = np.inf,
    rough: Profile | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Profile:
    """Bisect until no floor lies more than `tolerance` nats under the lowest node or `lower_end`."""
    rough = rough or rough_profile(path, data, lambda lowest: -np.inf)
    segments = rough.segments()
    waiting = np.argsort(rough.segment_floors(), kind="stable").tolist()
    wave_size = 2  # the first wave finds a low node cheaply, which spares the others
    while True:
        lowest = min(lower_end, *(segment.elbo.min() for segment in segments))
        waiting = [index for index in waiting if segments[index].floor.min() < lowest - tolerance]
        on_progress(len(segments) - len(waiting), len(segments))
        if not waiting:
            profile = Profile.of(segments, rough.arc_length[rough.on_beads])
            # A sampled path's floor was only a guess at where to look. Report what was evaluated.
            evaluated = np.minimum(profile.elbo[:-1], profile.elbo[1:])
            return profile if is_conjugate(path.models[0]) else replace(profile, floor=evaluated)
        wave, waiting, wave_size = waiting[:wave_size], waiting[wave_size:], _WAVE
        for index, segment in _bisect(path, data, wave, partial(_within, tolerance, lowest)).items():
            segments[index] = segment


def _within(tolerance: float, *heights: float) -> float:
    return min(heights) - tolerance
