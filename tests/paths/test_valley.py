from itertools import combinations_with_replacement

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from torchmep.paths.valley import deepest_valley


def test_a_poor_end_hides_no_valley():
    assert deepest_valley(np.array([-9.0, 2.0, -1.0, 3.0])) == 3


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(-9, 9), min_size=1, max_size=8))
def test_it_is_the_largest_barrier_between_any_two_points(heights):
    pairs = combinations_with_replacement(range(len(heights)), 2)
    barriers = [min(heights[a], heights[b]) - min(heights[a : b + 1]) for a, b in pairs]
    assert deepest_valley(np.array(heights, float)) == max(barriers)
