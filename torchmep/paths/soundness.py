"""Can a string trust this model? A verdict means nothing if the beads share state or never move."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import torch

from torchmep.core.errors import InputError
from torchmep.core.scratch import copy_of, scratch_of
from torchmep.models.protocol import Model

_PROBES = 0.37, 0.21, 0.73  # of the straight line; the middle is often stationary by symmetry
_SHARED = (
    "copies of this model share state, so they cannot be beads; reach the parameters through `self` or the "
    "function's argument, not through a closure or a global store (in Pyro, set module_local_params)"
)


@contextmanager
def untouched(models: Sequence[Model]) -> Iterator[None]:
    """If the block changed these models, put them back and refuse."""
    tensors = [tensor.detach() for model in models for tensor in chain(model.parameters(), model.buffers())]
    saved = [copy_of(tensor) if scratch_of(tensor) else tensor.clone() for tensor in tensors]
    try:
        yield
    finally:
        changed = [
            tensor.copy_(before)
            for tensor, before in zip(tensors, saved, strict=True)
            if not (tensor.equal(before) or torch.allclose(tensor, before, 0, 0, equal_nan=True))
        ]
        if changed:
            raise InputError(_SHARED)


def require_one_objective(first: Model, second: Model, data: Any) -> None:
    """A bead is a copy of the first end with other parameters. With the second's, it must be the second."""
    copies = [second.copy(), first.towards(second, 1.0)]
    heights = first.each(lambda copy: copy.value(data), copies)
    # Only now, since Pyro swaps a copy's parameters for its store's when they are first read.
    memory = [{p.data_ptr() for p in model.point() if p.numel()} for model in (first, second, *copies)]
    if sum(map(len, memory)) > len(set().union(*memory)):
        raise InputError(_SHARED)
    if not math.isclose(*heights, rel_tol=1e-5):
        raise InputError(
            "the two ends need the same function and buffers, such as batch statistics, and an objective that "
            f"is not random: the second's parameters give {heights[0]:.6g} in it and {heights[1]:.6g} in the first"
        )


def require_moving_steps(first: Model, second: Model, data: Any, level: float) -> None:
    """`level` is the least change in the objective that shows the straight line to have a slope."""
    for name in ("step", "bead_step") if type(first).bead_step is not Model.bead_step else ("step",):
        heights = []
        for fraction in _PROBES:
            before = first.towards(second, fraction)
            bead = before.copy()
            with untouched([first, second, before]):
                getattr(bead, name)(data)
            if not all(map(torch.equal, bead.point(), before.point())):
                break
            heights.append(bead.value(data))
        if len(heights) == len(_PROBES) and max(heights) - min(heights) > level:
            raise InputError(
                f"{type(first).__name__}.{name} moves no parameter, though the objective has a slope there; "
                "it must change self.parameters() in place"
            )
