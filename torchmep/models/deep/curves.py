"""Smooth functions of one number, looked up in a table because computing them is slow."""

from functools import cache
from typing import Any

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from scipy.special import digamma
from torch import Tensor

_PIECES = 2048


class Curve:
    """A cubic spline through the points, and constant beyond them. Autograd works through it."""

    def __init__(self, x: Any, y: Any) -> None:
        knots, self.width = np.linspace(x[0], x[-1], _PIECES + 1, retstep=True)
        self.start = float(x[0])
        self.coefficients = torch.from_numpy(CubicSpline(range(len(knots)), CubicSpline(x, y)(knots)).c)

    def __call__(self, x: Tensor) -> Tensor:
        place = ((x.flatten() - self.start) / self.width).clamp(0, _PIECES - 1e-6)
        piece, offset = place.int(), place.frac()
        result, *lower = (row.index_select(0, piece) for row in self.coefficients.to(x))
        for coefficient in lower:
            result = torch.addcmul(coefficient, result, offset)
        return result.view(x.shape)


@cache
def _log_inverse_digamma() -> Curve:
    log_shapes = np.linspace(-30, 30, 4 * _PIECES)
    return Curve(_squashed(torch.from_numpy(digamma(np.exp(log_shapes)))).numpy(), log_shapes)


def _squashed(values: Tensor) -> Tensor:
    """Smooth and rising: about −log(−x) far below 0, and log x far above."""
    return (values.abs() + (values.square() + 1).sqrt()).log().copysign(values)


def inverse_digamma(values: Tensor) -> Tensor:
    return _log_inverse_digamma()(_squashed(values)).exp()
