"""Where a path needs more work, and when more no longer helps.

Only the beads around a dip keep moving, between neighbours that are pinned. That is cheaper than moving
them all, and it ends higher: respacing the whole string drags every bead off its ridge.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from torchmep.paths.profile import Profile

LOW = 0.7  # a segment is low if it dips by this share of the flat level
_SAG = 0.25  # it gets a new bead if this share of its dip lies under the chord between its beads


class Round(NamedTuple):
    split: list[int]  # segments to halve
    moving: list[int]  # beads, numbered after the split
    kept: list[tuple[int, int]]  # (new, old) numbers of the segments that stay as they are


def plan_round(profile: Profile, lower_end: float, flat: float, room: int) -> Round:
    """The next round of refinement, with at most `room` new beads."""
    segments = profile.segments()
    dips = lower_end - profile.segment_floors()
    sags = np.array([(np.interp(s.fraction, [0, 1], s.elbo[[0, -1]]) - s.elbo).max() for s in segments])
    low = dips > LOW * flat
    deepest_first = np.argsort(-dips, kind="stable")
    split = deepest_first[(low & (sags > _SAG * dips))[deepest_first]][:room]

    old = np.sort(np.append(np.arange(len(segments)), split))
    moves = np.concatenate([[False], low[old][:-1] | low[old][1:], [False]])
    kept = np.flatnonzero(~(moves[:-1] | moves[1:]))
    return Round(split.tolist(), np.flatnonzero(moves).tolist(), [(int(new), int(old[new])) for new in kept])


def stalled_rounds(barriers: Sequence[float]) -> int:
    """How many rounds have passed since one lowered the barrier by 5%."""
    mark, last = np.inf, 0
    for index, barrier in enumerate(barriers):
        if barrier < 0.95 * mark:
            mark, last = barrier, index
    return len(barriers) - 1 - last
