"""Relabel a network's hidden units so that its weights lie nearest to another's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

_MOST_SWEEPS = 20


class Axis(NamedTuple):
    """An axis of a parameter or a buffer that has an entry for each unit."""

    tensor: str
    dim: int
    flips: bool = False  # with the unit's sign
    half: int | None = None  # where only the first or the second half of the axis is meant

    def view(self, tensors: dict[str, Tensor]) -> Tensor:
        """The tensor with a row for each unit."""
        rows = tensors[self.tensor].movedim(self.dim, 0)
        return rows if self.half is None else rows.chunk(2)[self.half]


@dataclass(frozen=True)
class Units:
    """Hidden units that may be permuted, and negated if any axis flips."""

    axes: tuple[Axis, ...]


def tensors_of(module: nn.Module) -> dict[str, Tensor]:
    return {name: item.detach() for name, item in chain(module.named_parameters(), module.named_buffers())}


def relabel(module: nn.Module, units: Units, order: Tensor, signs: Tensor | None = None) -> None:
    """In place, unit `order[k]` times `signs[k]` becomes unit k."""
    tensors = tensors_of(module)
    for axis in units.axes:
        by_unit = axis.view(tensors).movedim(0, -1)
        moved = by_unit[..., order.to(by_unit.device)]
        by_unit.copy_(moved * signs.to(moved) if axis.flips and signs is not None else moved)


def match(module: nn.Module, reference: nn.Module, layers: Sequence[Units]) -> None:
    """In place: solve each layer's assignment with the others held, until none changes.

    The first sweep goes from the input to the output, and ignores weights whose other side is still to be
    matched. So a relabelled copy is undone exactly.
    """
    mine, theirs = tensors_of(module), tensors_of(reference)
    weights = dict(module.named_parameters()).keys()
    for sweep in range(_MOST_SWEEPS):
        has_changed = not sweep
        for number, units in enumerate(layers):
            waiting = {axis.tensor for later in layers[number + 1 :] for axis in later.axes if not sweep}
            size = len(units.axes[0].view(mine))
            plain, signed = torch.zeros(2, size, size, dtype=torch.float64)
            for axis in units.axes:
                if axis.tensor in weights and axis.tensor not in waiting:
                    here, there = (axis.view(side).reshape(size, -1).double() for side in (mine, theirs))
                    (signed if axis.flips else plain).add_((there @ here.T).cpu())
            rows, order = map(torch.from_numpy, linear_sum_assignment(plain + signed.abs(), maximize=True))
            signs = torch.where(signed[rows, order] < 0, -1.0, 1.0)
            if not order.equal(rows) or signs.min() < 0:
                relabel(module, units, order, signs)
                has_changed = True
        if not has_changed:
            return
