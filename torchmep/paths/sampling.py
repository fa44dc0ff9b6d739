"""The objective between two beads, for models that have no bound: sample it, more densely where it bends."""

from collections.abc import Callable
from typing import Any

import numpy as np

from torchmep.paths.profile import Segment
from torchmep.paths.string_path import StringPath

Target = Callable[[float], float]  # the floor that is good enough, given a segment's lowest node
_FIRST_PIECES = 12
_MOST_SAMPLES = 400
_KINK = 10  # a bend this many times the usual one may be the foot of a narrow ridge


def sample_segment(path: StringPath, data: Any, index: int, target: Target) -> Segment:
    """Its floors are guesses: each piece's lower end, less the bend at its ends."""
    fraction = elbo = np.empty(0)
    new = np.linspace(0, 1, _FIRST_PIECES + 1)
    usual = None
    while True:
        values = [path.at(index + part).value(data) for part in new]
        order = np.argsort(np.append(fraction, new))
        fraction, elbo = np.append(fraction, new)[order], np.append(elbo, values)[order]
        widths = np.diff(fraction)
        kinks = np.pad(np.abs(np.diff(np.diff(elbo) / widths)), 1, "edge")
        bends = np.maximum(kinks[:-1], kinks[1:]) * widths / 2
        usual = usual or float(np.median(bends)) + 1e-6 * float(np.abs(elbo).max())
        floor = np.minimum(elbo[:-1], elbo[1:]) - bends
        doubtful = ((floor < target(float(elbo.min()))) | (bends > _KINK * usual)) & (widths > 1e-6)
        if not doubtful.any() or len(fraction) >= _MOST_SAMPLES:
            return Segment(fraction, elbo, floor)
        new = (fraction[:-1] + widths / 2)[doubtful]
