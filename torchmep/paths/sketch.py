"""The heights along a path, cheaply estimated. They steer the search and the bound's nodes, and prove nothing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from torchmep.paths.profile import Profile, Segment
from torchmep.paths.string_path import StringPath

_DRAWN = np.linspace(0, 1, 33)  # the fractions at which a segment's curve is drawn
_BESIDE_END = 0.125  # the way out of an optimum dips early


def with_guessed_floors(profile: Profile, tolerance: float) -> Profile:
    """The floors that a proof would come to, if the heights are right."""
    return replace(profile, floor=np.minimum(profile.elbo[:-1], profile.elbo[1:]) - tolerance)


def sketch(
    path: StringPath,
    heights_at: Callable[[Sequence[float]], list[float]],
    known: Mapping[int, Segment],
    tolerance: float,
    doubt: Callable[[float], float],
) -> Profile:
    """A segment sags like a parabola, so its beads and middle tell most. `known` ones are not measured again.

    The bottom of each curve is measured too, if it lies within `doubt(lowest)` of the lowest.
    """
    last, heights = len(path) - 1, dict[float, float]()
    chosen = [index for index in range(last) if index not in known]
    for index, segment in known.items():
        heights |= {index: segment.elbo[0], index + 1: segment.elbo[-1]}

    def measured(positions: set[float]) -> dict[int, Segment]:
        new = sorted(positions - heights.keys())
        heights.update(zip(new, heights_at(new), strict=True))
        return {index: _curve(heights, index) for index in chosen}

    beside_ends = {position for position in (_BESIDE_END, last - _BESIDE_END) if int(position) in chosen}
    curves = measured({index + part for index in chosen for part in (0.0, 0.5, 1.0)} | beside_ends)
    lowest = min(segment.elbo.min() for segment in (*curves.values(), *known.values()))
    bottoms = {
        index + float(_DRAWN[curve.elbo.argmin()])
        for index, curve in curves.items()
        if curve.elbo.min()
        < min(lowest + doubt(lowest), curve.elbo[:: len(_DRAWN) // 2].min() - tolerance / 2)
    }
    segments = dict(known) | measured(bottoms)
    profile = Profile.of([segments[index] for index in range(last)], path.arc_lengths())
    return with_guessed_floors(profile, tolerance)


def _curve(heights: Mapping[float, float], index: int) -> Segment:
    """The polynomial through a segment's heights."""
    positions = [position for position in heights if index <= position <= index + 1]
    rises = [heights[position] - heights[index] for position in positions]
    coefficients = np.linalg.solve(np.vander(np.subtract(positions, index)), rises)
    elbo = heights[index] + np.polyval(coefficients, _DRAWN)
    return Segment(_DRAWN, elbo, elbo[1:])
