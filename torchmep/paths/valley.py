"""A measure of a path that a poor end cannot flatter."""

import numpy as np
from numpy.typing import NDArray


def deepest_valley(heights: NDArray[np.float64]) -> float:
    """The most by which a point lies under both the highest point before it and the highest after it."""
    before, after = np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1]
    return float((np.minimum(before, after) - heights).max())
