"""Kernel helpers on chosen rows of a matrix whose rows are padded to whole vectors."""

from typing import Any

from torchmep.kernels.jit import inline
from torchmep.kernels.simd import full, lanes, load, store, store_totals


@inline
def row_dots(
    matrix: Any, stride: int, rows: Any, first: int, count: int, vector: Any, at: int, width: int, out: Any
) -> None:
    """out[j] = matrix[rows[first + j]] · vector[at : at + width]. Writes up to three numbers past `count`."""
    last = first + count - 1
    for j in range(0, count, 4):
        row_a, row_b = rows[first + j] * stride, rows[min(first + j + 1, last)] * stride
        row_c, row_d = rows[min(first + j + 2, last)] * stride, rows[min(first + j + 3, last)] * stride
        a = b = c = d = full(matrix, 0.0)
        for k in range(0, width, lanes(matrix)):
            x = load(vector, at + k)
            a += load(matrix, row_a + k) * x
            b += load(matrix, row_b + k) * x
            c += load(matrix, row_c + k) * x
            d += load(matrix, row_d + k) * x
        store_totals(out, j, a, b, c, d)


@inline
def row_mix(matrix: Any, stride: int, rows: Any, count: int, factors: Any, width: int, out: Any) -> None:
    """out[:width] = Σ_j factors[j] · matrix[rows[j]]"""
    for k in range(0, width, lanes(matrix)):
        even = odd = full(matrix, 0.0)  # two chains, so that additions overlap
        for j in range(0, count - 1, 2):
            even += load(matrix, rows[j] * stride + k) * factors[j]
            odd += load(matrix, rows[j + 1] * stride + k) * factors[j + 1]
        if count % 2:
            even += load(matrix, rows[count - 1] * stride + k) * factors[count - 1]
        store(out, k, even + odd)
