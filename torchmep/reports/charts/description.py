"""What a chart shows. Imports no chart library."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#777777"
COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#000000")
SOLID, DASHED, DOTTED = (1, 0), (5, 3), (2, 3)
DASHES = SOLID, DASHED, (6, 2, 1, 2), DOTTED
SHAPES = "circle", "square", "triangle-up", "diamond", "triangle-down"


@dataclass(frozen=True)
class Mark:
    """An area spans `y` to `y2`, and segments end at `x2` and `y2`. A rule has one `x` or one `y`."""

    kind: Literal["line", "point", "area", "segments", "rule", "text"]
    x: ArrayLike = ()
    y: ArrayLike = ()
    _: KW_ONLY
    x2: ArrayLike = ()
    y2: ArrayLike = ()
    text: Sequence[str] = ()
    label: str = ""  # in the legend
    colour: str = BLUE
    size: float = 2  # a line's width, or a point's radius, in pixels
    dash: tuple[int, ...] = SOLID
    shape: str = SHAPES[0]
    opacity: float = 1


@dataclass(frozen=True)
class Axis:
    title: str = ""
    start: float | None = None  # by default a little outside the marks
    end: float | None = None
    ticks: Mapping[float, str] | None = None
    style: Literal["plain", "percent", "log"] = "plain"


@dataclass(frozen=True)
class Panel:
    marks: Sequence[Mark]
    x: Axis
    y: Axis
    title: str = ""


@dataclass(frozen=True)
class Chart:
    panels: Sequence[Panel]
    _: KW_ONLY
    width: float  # of each panel's plot, in pixels
    height: float
    columns: int = 1
    title: str = ""
    is_shared: bool = False  # the panels have one scale
    dpi: int = 130  # of its PNG file

    def limits(self, panel: Panel, name: str) -> tuple[float, float]:
        """Where the panel's axis "x" or "y" starts and ends."""
        axis: Axis = getattr(panel, name)
        marks = [mark for part in (self.panels if self.is_shared else [panel]) for mark in part.marks]
        values = np.concatenate(
            [np.ravel(getattr(mark, key)) for mark in marks for key in (name, f"{name}2")]
        )
        values = np.log(values) if axis.style == "log" else values
        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
        margin = 0.05 * ((high - low) or abs(high) or 1)
        ends = np.array([low - margin, high + margin])
        start, end = (np.exp(ends) if axis.style == "log" else ends).tolist()
        return start if axis.start is None else axis.start, end if axis.end is None else axis.end


def shortened(text: str, size: int = 26) -> str:
    text = " ".join(text.split())
    return text if len(text) <= size else text[: size - 1] + "…"
