"""A string of beads between two models."""

import operator
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import groupby
from typing import Any, Self, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from torchmep.config import StringConfig
from torchmep.core.checks import require_between
from torchmep.core.errors import InputError
from torchmep.models.protocol import Model, backend_of


def _travelled(lengths: NDArray[np.float64]) -> NDArray[np.float64]:
    travelled = np.concatenate([[0.0], lengths.cumsum()])
    return travelled / travelled[-1]


class StringPath(nn.Module):
    """N copies of a model, joined by straight lines in their parameters. The first and last never move.

    Each segment owns a share of the arc length, which respacing restores. `between` makes one from two models.

    Args:
        beads: The models, in order.
        metric: "natural" for the model's own distance, or "euclidean".
        shares: Of the arc length, for each segment. By default they are equal.

    Example:
        >>> path = torchmep.StringPath.between(model, torchmep.align(model, other), beads=5)
        >>> path.step(corpus)
        >>> path.elbos(corpus).shape
        (5,)
    """

    def __init__(
        self, beads: Iterable[Model], metric: str = "natural", shares: Iterable[float] | None = None
    ) -> None:
        super().__init__()
        self.beads = nn.ModuleList(beads)
        self.metric = metric
        segments = len(self.beads) - 1
        self.shares = np.full(segments, 1 / segments) if shares is None else np.array(list(shares), float)

    @classmethod
    def between(
        cls, first: Model, second: Model, beads: int = StringConfig.beads, metric: str = "natural"
    ) -> Self:
        """Beads on the straight line. The two models are copied as they are: not relaxed, not aligned."""
        StringConfig(beads=beads, metric=metric)
        first.require_comparable(second)
        inner = first.each(lambda index: first.towards(second, index / (beads - 1)), range(beads - 1))
        return cls([*inner, second.copy()], metric)

    @property
    def models(self) -> list[Model]:
        return cast(list[Model], list(self.beads))

    def __len__(self) -> int:
        return len(self.beads)

    def at(self, position: float) -> Model:
        """A new model on the polyline: 6.25 is a quarter of the way from bead 6 to bead 7."""
        require_between("position", position, 0, len(self) - 1)
        below, models = int(position), self.models
        return models[below].towards(models[min(below + 1, len(self) - 1)], float(position) - below)

    def step(
        self,
        data: Any = None,
        moving: Sequence[int] | None = None,
        before: Callable[[int], None] | None = None,
    ) -> None:
        """One iteration of the string method: each inner bead ascends, then all are respaced.

        With `moving`, only those beads do. Each run of them is respaced between its pinned neighbours.
        `before` is called with a bead's number just before it ascends, on the same thread.
        """
        models = self.models
        moving = range(1, len(self) - 1) if moving is None else sorted(moving)
        if not set(moving) <= set(range(1, len(self) - 1)):
            raise InputError(f"only the inner beads, 1 to {len(self) - 2}, can move")
        stepped, lengths = {index: threading.Event() for index in moving}, np.zeros(len(self) - 1)

        def ascend(batch: Sequence[int]) -> None:
            try:
                if before is not None:
                    for index in batch:
                        before(index)
                models[batch[0]].bead_steps([models[index] for index in batch], data)
            finally:
                for index in batch:
                    stepped[index].set()

        def measure(batch: Sequence[int]) -> None:
            for index in stepped.keys() & {end for segment in batch for end in (segment, segment + 1)}:
                stepped[index].wait()
            lengths[list(batch)] = self._lengths(models, batch)

        # One queue, so that a thread with no bead left measures instead of waiting.
        batches, segments = backend_of(models[0]).batches, sorted({*moving, *(index - 1 for index in moving)})
        work = [partial(ascend, batch) for batch in batches(moving)]
        models[0].each(operator.call, work + [partial(measure, batch) for batch in batches(segments)])
        for _, pairs in groupby(enumerate(moving), lambda pair: pair[1] - pair[0]):
            run = [index for _, index in pairs]
            self._respace(run[0] - 1, run[-1] + 1, lengths)

    def ascend(self, data: Any, moving: Sequence[int]) -> None:
        """The first half of `step`."""
        models = self.models
        batches = backend_of(models[0]).batches([models[index] for index in moving])
        models[0].each(lambda batch: batch[0].bead_steps(batch, data), batches)

    def respace(self) -> None:
        """The second half of `step`, for a trainer that moves the beads itself."""
        self._respace(0, len(self) - 1, np.array(self._lengths(self.models, range(len(self) - 1))))

    def elbos(self, data: Any = None) -> NDArray[np.float64]:
        """Each bead's objective."""
        return np.array(self.models[0].each(lambda bead: bead.value(data), self.models))

    def arc_lengths(self) -> NDArray[np.float64]:
        """How far along the path each bead lies, from 0 to 1."""
        models = self.models
        batches = backend_of(models[0]).batches(range(len(self) - 1))
        lengths = np.concatenate(models[0].each(partial(self._lengths, models), batches))
        return _travelled(lengths if lengths.any() else self.shares)

    def _lengths(self, models: list[Model], segments: Sequence[int]) -> list[float]:
        starts, ends = ([models[segment + end] for segment in segments] for end in (0, 1))
        if self.metric == "euclidean":
            return [start.euclidean_distance(end) for start, end in zip(starts, ends, strict=True)]
        return starts[0].distances(starts, ends)

    def _respace(self, first: int, last: int, lengths: NDArray[np.float64]) -> None:
        """Slide the beads between two others along the polyline, until each segment has its share."""
        if not lengths[first:last].any():
            return
        arc, targets = _travelled(lengths[first:last]), _travelled(self.shares[first:last])[1:-1]
        below = np.searchsorted(arc, targets, side="right") - 1  # never a segment of no length
        fractions = (targets - arc[below]) / (arc[below + 1] - arc[below])
        for tensors in zip(*(bead.point() for bead in self.models[first : last + 1]), strict=True):
            backend_of(self.models[0]).blend(tensors, below.tolist(), fractions.tolist())
            torch.autograd.graph.increment_version(tensors[1:-1])

    def split(self, segments: Iterable[int]) -> None:
        """Put a bead in the middle of each of those segments. Each half gets half the share."""
        chosen = sorted(set(map(int, segments)), reverse=True)
        middles = self.models[0].each(lambda segment: self.at(segment + 0.5), chosen)
        for segment, middle in zip(chosen, middles, strict=True):
            self.beads.insert(segment + 1, middle)
            self.shares[segment] /= 2
            self.shares = np.insert(self.shares, segment, self.shares[segment])

    def fork(self, changing: Iterable[int]) -> Self:
        """A path with its own copy of those beads, which shares the others with this one."""
        models, changing = self.models, list(changing)
        for index, copy in zip(changing, models[0].each(lambda i: models[i].copy(), changing), strict=True):
            models[index] = copy
        return type(self)(models, self.metric, self.shares)

    def state(self) -> dict[str, Any]:
        return {
            "beads": [dict(bead.state_dict()) for bead in self.models],
            "metric": self.metric,
            "shares": self.shares,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], template: Model) -> Self:
        return cls(map(template.with_state, state["beads"]), state["metric"], state["shares"])
