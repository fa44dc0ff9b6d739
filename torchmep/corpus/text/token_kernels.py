"""Loops over tokens. The callers are the methods of `Tokens`."""

import numpy as np

from torchmep.core.jit import kernel


@kernel
def replace_by_rows(
    numbers: np.ndarray,
    starts: np.ndarray,
    row_starts: np.ndarray,
    columns: np.ndarray,
    replaced: np.ndarray,
    new_starts: np.ndarray,
) -> None:
    """Put in each token's place the `columns` of its row of a sparse matrix."""
    filled = 0
    for document in range(len(starts) - 1):
        for number in numbers[starts[document] : starts[document + 1]]:
            for entry in range(row_starts[number], row_starts[number + 1]):
                replaced[filled] = columns[entry]
                filled += 1
        new_starts[document + 1] = filled


@kernel
def sum_repeats(
    numbers: np.ndarray,
    starts: np.ndarray,
    scratch: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
    new_starts: np.ndarray,
) -> None:
    """Count each document's numbers. `scratch` has a 0 for each, and one more for -1, which is not counted."""
    filled = 0
    for document in range(len(starts) - 1):
        scratch[-1] = 1
        for number in numbers[starts[document] : starts[document + 1]]:
            columns[filled] = number
            filled += scratch[number] == 0
            scratch[number] += 1
        for entry in range(new_starts[document], filled):
            counts[entry], scratch[columns[entry]] = scratch[columns[entry]], 0
        new_starts[document + 1] = filled
