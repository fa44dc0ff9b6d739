"""Where a path needs more beads, and when more no longer help."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from torchmep.paths.bound import Profile


def low_segments(profile: Profile, lower_end: float, flat: float) -> list[int]:
    """The segments that dip by more than the flat level and half the barrier, deepest first."""
    dips = lower_end - profile.segment_floors()
    return [
        int(segment)
        for segment in np.argsort(-dips, kind="stable")
        if dips[segment] > max(flat, dips.max() / 2)
    ]


def has_levelled_off(barriers: Sequence[float]) -> bool:
    """Whether the last two rounds each changed the barrier by under 5%."""
    return len(barriers) > 2 and all(abs(new - old) < 0.05 * old for old, new in pairwise(barriers[-3:]))
