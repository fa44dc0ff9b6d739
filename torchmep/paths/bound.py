"""A floor under the ELBO along a whole path: proved from nodes, or else sampled."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from torchmep.core.threads import thread_count
from torchmep.models.protocol import Node
from torchmep.paths.nodes import floor_and_divergence
from torchmep.paths.profile import Profile, Segment
from torchmep.paths.sampling import Target, sample_segment
from torchmep.paths.string_path import StringPath

_SHORTEST_PIECE = 2.0**-36
_MOST_NODES = 1000  # in one segment; past it the floor still holds, but is looser than asked
_WAVE = 8  # segments bisected against the same lowest node, so that threads cannot change the result
_PARTS = np.arange(1, 65)  # into which the rest of a segment may be cut
_MARGIN = 1.05  # on a divergence that is foreseen


def _foreseen_cut(guide: Segment, left: tuple[float, float], end: float, bend: float, floor: float) -> float:
    """The end of the longest piece that will keep its floor, of those that divide the rest evenly. Else `end`.

    `left` is a fraction and its height, and `bend` is P + Q over the square of a piece's length.
    """
    steps = (end - left[0]) / _PARTS
    heights = np.interp(left[0] + steps, guide.fraction, guide.elbo)
    parts = int(((left[1] + heights) / 2 - _MARGIN * bend * steps**2 / 4 >= floor).argmax())
    return left[0] + float(steps[parts]) if parts else end


def _proved_segment(
    node: Callable[[float], Node],
    left: Node,
    pending: list[tuple[float, Node]],
    target: Target,
    guide: Segment | None,
) -> Segment:
    """From left to right, so that few nodes are alive. `pending` are those ahead, the nearest last.

    A piece whose floor is too low is halved, or cut where the guide foresees.
    """
    fractions, elbos, floors = [0.0], [left.elbo], list[float]()
    lowest, bend = min(left.elbo, *(ahead.elbo for _, ahead in pending)), 0.0

    def next_cut(end: float) -> float:
        if guide is None or not bend:
            return end
        return _foreseen_cut(guide, (fractions[-1], elbos[-1]), end, bend, target(lowest))

    while pending:
        start, end = fractions[-1], pending[-1][0]
        may_cut = end - start > _SHORTEST_PIECE and len(floors) + len(pending) < _MOST_NODES
        if not may_cut or (cut := next_cut(end)) == end:
            floor, divergence = floor_and_divergence(left, pending[-1][1])
            bend = divergence / (end - start) ** 2
            if floor >= target(lowest) or not may_cut:
                left = pending.pop()[1]
                fractions.append(end)
                elbos.append(left.elbo)
                floors.append(floor)
                continue
            cut = (start + end) / 2 if (cut := next_cut(end)) == end else cut
        pending.append((cut, node(cut)))
        lowest = min(lowest, pending[-1][1].elbo)
    return Segment(np.array(fractions), np.array(elbos), np.array(floors))


def _bisect(
    path: StringPath,
    data: Any,
    chosen: Sequence[int],
    target: Target,
    proved: bool,
    guide: Profile | None = None,
) -> dict[int, Segment]:
    """Those segments, each cut until its floors reach the target. The guide's lowest point becomes a node."""
    beads, chosen = path.models, sorted(chosen)
    guides = guide and guide.segments()
    bottom = float(guide.position[guide.elbo.argmin()]) if guide else 0.0
    locks, kept = [threading.Lock() for _ in beads], dict[int, Node]()

    def bead_node(index: int) -> Node:
        """Computed once for the segments on both sides."""
        with locks[index]:
            if index in kept:
                return kept.pop(index)
            node = beads[index].node(data)
            if index in chosen and index - 1 in chosen:
                kept[index] = node
            return node

    def prove(index: int) -> Segment:
        pending = [(1.0, bead_node(index + 1))]  # first, while another thread computes the left one
        if index < bottom < index + 1:
            pending.append((bottom - index, path.at(bottom).node(data)))
        return _proved_segment(
            lambda part: path.at(index + part).node(data),
            bead_node(index),
            pending,
            target,
            guides[index] if guides else None,
        )

    measure = prove if proved else lambda index: sample_segment(path, data, index, target)
    return dict(zip(chosen, beads[0].each(measure, chosen), strict=True))


def rough_profile(
    path: StringPath,
    data: Any,
    target: Target,
    known: Mapping[int, Segment] | None = None,
    proved: bool = True,
) -> Profile:
    """A valid floor that is only as tight as `target` asks. `known` segments are not measured again."""
    segments = dict(known or {})
    segments |= _bisect(
        path, data, [index for index in range(len(path) - 1) if index not in segments], target, proved
    )
    return Profile.of([segments[index] for index in range(len(path) - 1)], path.arc_lengths())


def certify(
    path: StringPath,
    data: Any,
    tolerance: float,
    lower_end: float = np.inf,
    rough: Profile | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    proved: bool = True,
) -> Profile:
    """Bisect until no floor lies more than `tolerance` nats under the lowest node or `lower_end`."""
    rough = rough or rough_profile(path, data, lambda lowest: -np.inf, proved=proved)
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
            return profile if proved else replace(profile, floor=evaluated)
        wave, waiting, wave_size = waiting[:wave_size], waiting[wave_size:], _WAVE
        for index, segment in _bisect(path, data, wave, partial(_within, tolerance, lowest), proved).items():
            segments[index] = segment


def proved_waves(
    path: StringPath, data: Any, tolerance: float, lower_end: float, sketch: Profile, done: int
) -> Iterator[list[Segment]]:
    """As `certify`, for the segments after the first `done`. Nodes go where the sketch calls for them."""
    lowest = path.at(float(sketch.position[sketch.elbo.argmin()])).node(data).elbo
    target, size = partial(_within, tolerance, min(lowest, lower_end)), _WAVE * thread_count()
    for first in range(done, len(path) - 1, size):
        yield list(
            _bisect(path, data, range(first, min(first + size, len(path) - 1)), target, True, sketch).values()
        )


def _within(tolerance: float, *heights: float) -> float:
    return min(heights) - tolerance
