"""The barrier of a path whose ELBO is a Monte Carlo estimate, and its standard error.

Draw n has the same noise at every point, so most of the noise cancels in a point's dip below an end.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy.special import ndtr, stdtrit

from torchmep.models.stochastic.base import NoisyModel
from torchmep.models.stochastic.noise import Key
from torchmep.paths.profile import Numbers, Profile
from torchmep.paths.string_path import StringPath

_FEWEST_PIECES = 16  # of a whole path; each segment has an even number
_SHORTEST_PIECE = 1e-3  # in beads


@dataclass(frozen=True, kw_only=True)
class Estimate:
    profile: Profile
    barrier: float
    error: float
    draws: int  # at the ends, and at every point that could be the lowest

    def is_under(self, level: float) -> bool:
        return self.barrier + 2 * self.error <= level

    def is_over(self, level: float) -> bool:
        return self.barrier - 2 * self.error > level


def estimate_barrier(
    path: StringPath,
    data: Any,
    key: Key,
    *,
    flat: float,
    tolerance: float,
    most_draws: int,
    on_progress: Callable[[int], None] = lambda draws: None,
) -> Estimate:
    """Double the draws until the barrier, give or take two errors, lies on one side of `flat`.

    Points are added around the lowest until it is known to within `tolerance`, which counts towards the error.
    """
    model, last = cast(NoisyModel, path.models[0]), len(path) - 1
    pieces = 2 * math.ceil(_FEWEST_PIECES / 2 / last)
    wanted, count = (np.arange(last * pieces + 1) / pieces).tolist(), min(model.fewest_draws, most_draws)
    drawn: dict[float, Numbers] = {}

    def extended(position: float) -> Numbers:
        point, known = cast(NoisyModel, path.at(position)), drawn.get(position, np.empty(0))
        if position % 1:
            point.refresh(data)
        return np.append(known, point.draws(data, key, range(len(known), count)))

    while True:
        drawn.update(zip(wanted, model.each(extended, wanted), strict=True))
        positions = np.array(sorted(drawn))
        values = [drawn[position] for position in positions]
        dips, errors = np.stack([_dips(end, values) for end in (values[0], values[-1])], axis=1)
        lower = int(values[-1].mean() < values[0].mean())
        lowest = int(dips[lower].argmax())
        barrier = float(dips[lower, lowest])
        # Any point may be the lowest and either end the lower, so the interval must hold for them all.
        low, high = ((dips + side * errors).max(1).min() for side in (-2, 2))
        error = math.hypot(max(high - barrier, barrier - low) / 2, tolerance)
        if wanted := _around(lowest, positions, dips[lower], max(tolerance, error / 2)):
            continue
        elbo = values[-lower].mean() - dips[lower]
        arc = np.interp(positions, range(last + 1), path.arc_lengths())
        profile = Profile(positions, arc, elbo, np.minimum(elbo[:-1], elbo[1:]))
        found = Estimate(
            profile=profile, barrier=profile.barrier(float(elbo[-lower])), error=error, draws=count
        )
        on_progress(count)
        if found.is_under(flat) or found.is_over(flat) or count >= most_draws:
            return found
        count = min(2 * count, most_draws)
        could_be_lowest = (dips + 3 * errors)[lower] >= barrier
        could_be_lowest[[0, -1]] = True
        wanted = positions[could_be_lowest].tolist()


def _dips(end: Numbers, points: Sequence[Numbers]) -> Numbers:
    """(2, points): how far each lies below the end, and the error, widened by Student's t for few draws."""
    gaps = [end[: len(point)] - point for point in points]
    sizes = np.array([len(gap) for gap in gaps])
    errors = np.array([gap.std(ddof=1) for gap in gaps]) / np.sqrt(sizes)
    return np.array([[gap.mean() for gap in gaps], errors * stdtrit(sizes - 1, ndtr(2)) / 2])


def _around(lowest: int, positions: Numbers, dips: Numbers, slack: float) -> list[float]:
    """New points on both sides of the lowest, if a parabola through its neighbours could lie `slack` lower."""
    if lowest in (0, len(positions) - 1):
        return []
    sides = [lowest - 1, lowest + 1]
    is_coarse = np.abs(positions[sides] - positions[lowest]).min() > _SHORTEST_PIECE
    is_steep = (dips[lowest] - dips[sides].min()) / 4 > slack
    return ((positions[sides] + positions[lowest]) / 2).tolist() if is_coarse and is_steep else []
