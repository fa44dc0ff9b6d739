"""Replace tensors by blends of their neighbours, in place: the move that respaces a string."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchmep.kernels.jit import kernel
from torchmep.kernels.simd import aligned_zeros, full, lanes, load, load_first, store, store_first
from torchmep.kernels.threads import spans, thread_count, thread_map

_BLOCK = 1024
_WORTH_A_THREAD = 50_000


def blend(tensors: Sequence[torch.Tensor], below: Sequence[int], fractions: Sequence[float]) -> None:
    """Each inner tensor i + 1 becomes the point `fractions[i]` of the way from `below[i]` to the next."""
    form = fused_blend if all(map(is_fusable, tensors)) else portable_blend
    form([tensor.detach() for tensor in tensors], below, fractions)


def is_fusable(tensor: torch.Tensor) -> bool:
    return tensor.is_cpu and tensor.is_contiguous() and tensor.dtype in (torch.float32, torch.float64)


def between(start: torch.Tensor, end: torch.Tensor, fraction: float) -> torch.Tensor:
    # start + fraction * (end - start) can round a tiny positive entry to zero.
    return start * (1 - fraction) + end * fraction


def portable_blend(tensors: Sequence[torch.Tensor], below: Sequence[int], fractions: Sequence[float]) -> None:
    moved = [between(tensors[i], tensors[i + 1], part) for i, part in zip(below, fractions, strict=True)]
    for tensor, value in zip(tensors[1:-1], moved, strict=True):
        tensor.copy_(value)


def fused_blend(tensors: Sequence[torch.Tensor], below: Sequence[int], fractions: Sequence[float]) -> None:
    addresses = np.array([tensor.data_ptr() for tensor in tensors], np.uint64)
    indices, parts = np.array(below, np.int64), np.array(fractions, np.float64)
    size, dtype = tensors[0].numel(), tensors[0].numpy().dtype

    def run(span: tuple[int, int]) -> None:
        _blend_columns(addresses, indices, parts, *span, aligned_zeros(len(tensors), _BLOCK, dtype))

    thread_map(run, spans(size, min(thread_count(), size * len(tensors) // _WORTH_A_THREAD)))


@kernel
def _blend_columns(addresses: Any, below: Any, fractions: Any, start: int, stop: int, old: Any) -> None:
    # A block of every tensor is copied aside first, so no blend reads a value already moved.
    for block in range(start, stop, _BLOCK):
        size = min(_BLOCK, stop - block)
        for index in range(len(addresses)):
            for j in range(0, size, lanes(old)):
                store(
                    old, index * _BLOCK + j, load_first(addresses[index], block + j, size - j, full(old, 0.0))
                )
        for index in range(len(below)):
            left, fraction = below[index] * _BLOCK, fractions[index]
            for j in range(0, size, lanes(old)):
                value = load(old, left + j) * (1 - fraction) + load(old, left + _BLOCK + j) * fraction
                store_first(addresses[index + 1], block + j, size - j, value)
