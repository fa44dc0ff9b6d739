"""Momentum that respects a lower bound."""

from typing import Any

from torch import Tensor

from torchmep.kernels.blend import is_fusable
from torchmep.kernels.jit import kernel
from torchmep.kernels.simd import lanes, load_first, maximum, store_first

_KEPT = 0.2  # the least share of its height above the bound that an entry keeps


def coast(point: Tensor, previous: Tensor, momentum: float, bound: float) -> None:
    """point += momentum · (point − previous), and `previous` becomes the old point."""
    if is_fusable(point) and is_fusable(previous):
        fused_coast(point.numpy().ravel(), previous.numpy().ravel(), momentum, bound)
    else:
        portable_coast(point, previous, momentum, bound)


def portable_coast(point: Tensor, previous: Tensor, momentum: float, bound: float) -> None:
    moved = (point + (point - previous) * momentum).maximum(point * _KEPT + bound * (1 - _KEPT))
    previous.copy_(point)
    point.copy_(moved)


@kernel
def fused_coast(point: Any, previous: Any, momentum: float, bound: float) -> None:
    for j in range(0, len(point), lanes(point)):
        left = len(point) - j
        here = load_first(point, j, left, 0.0)
        moved = here + (here - load_first(previous, j, left, 0.0)) * momentum
        store_first(point, j, left, maximum(moved, here * _KEPT + bound * (1 - _KEPT)))
        store_first(previous, j, left, here)
