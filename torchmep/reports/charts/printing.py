"""A chart as pixels, drawn without pyplot so that no window opens and no global state changes."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator
from numpy.typing import NDArray

from torchmep.core.files import atomic
from torchmep.reports.charts.description import SHAPES, SOLID, Chart, Mark, Panel

_INCH, _POINTS = 96, 0.75  # pixels in an inch, and points in a pixel
_MARKERS = dict(zip(SHAPES, "os^Dv", strict=True))


def save_chart(chart: Chart, path: Path) -> None:
    """As PNG or PDF. Journals refuse Matplotlib's default Type 3 fonts, and a date would make two runs differ."""
    undated = {"CreationDate": None} if path.suffix == ".pdf" else None
    with atomic(path) as draft, rc_context({"pdf.fonttype": 42}):
        figure = _figure(chart, "constrained")
        figure.savefig(draft, format=path.suffix[1:], dpi=chart.dpi, metadata=undated)


def pixels(chart: Chart) -> NDArray[np.uint8]:
    """(height, width, 3). One panel gets fixed margins, which halves the time of a string's many snapshots."""
    canvas = FigureCanvasAgg(_figure(chart, "constrained" if len(chart.panels) > 1 else None))
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def _literal(text: str) -> str:
    """Matplotlib must not read users' text as mathematics."""
    return text.replace("$", r"\$")


def _figure(chart: Chart, layout: Any) -> Figure:
    rows, columns = math.ceil(len(chart.panels) / chart.columns), chart.columns
    labels = {mark.label for panel in chart.panels for mark in panel.marks} - {""}
    letters = max(map(len, (chart.panels[0].y.ticks or {}).values()), default=0)
    width = columns * (chart.width + 60) + 7 * letters + 40
    height = rows * (chart.height + 65) + 22 * math.ceil(len(labels) / 3) + 30 * bool(chart.title)
    figure = Figure((width / _INCH, height / _INCH), dpi=_INCH, layout=layout)
    legend: dict[str, Any] = {}
    if layout is None:
        figure.subplots_adjust(90 / width, 55 / height, 1 - 15 / width, 1 - 25 / height)
    for number, panel in enumerate(chart.panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        legend |= {_literal(mark.label): _mark(axes, mark) for mark in panel.marks}
        _frame(axes, chart, panel)
    legend.pop("", None)
    if legend:
        figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    if chart.title:
        figure.suptitle(_literal(chart.title))
    return figure


def _mark(axes: Axes, mark: Mark) -> Any:
    x, y, x2, y2 = map(np.ravel, (mark.x, mark.y, mark.x2, mark.y2))
    paint: dict[str, Any] = {"color": mark.colour, "alpha": mark.opacity}
    dash = "-" if mark.dash == SOLID else (0, mark.dash)
    stroke: dict[str, Any] = paint | {"lw": _POINTS * mark.size, "ls": dash}
    match mark.kind:
        case "line":
            return axes.plot(x, y, **stroke)[0]
        case "point":
            size = 2 * _POINTS * mark.size
            return axes.plot(x, y, _MARKERS[mark.shape], ms=size, mew=0, clip_on=False, **paint)[0]
        case "area":
            return axes.fill_between(x, y, y2, lw=0, **paint)
        case "segments":
            return axes.plot(_apart(x, x2), _apart(y, y2), solid_capstyle="butt", **stroke)[0]
        case "rule":
            return axes.axvline(x[0], **stroke) if len(x) else axes.axhline(y[0], **stroke)
    for text, *place in zip(mark.text, x, y, strict=True):
        axes.annotate(_literal(text), tuple(place), (5, 0), textcoords="offset points", va="center", size=8.5)
    return None


def _apart(starts: NDArray[Any], ends: NDArray[Any]) -> NDArray[Any]:
    return np.column_stack([starts, ends, np.full(len(starts), np.nan)]).ravel()


def _frame(axes: Axes, chart: Chart, panel: Panel) -> None:
    for name, length in ("x", chart.width), ("y", chart.height):
        axis, drawn = getattr(panel, name), getattr(axes, f"{name}axis")
        if axis.style == "log":
            axes.set(**{f"{name}scale": "log"})
            drawn.set_minor_locator(NullLocator())
        else:
            drawn.set_major_locator(MaxNLocator(int(min(length // 40 + 1, 7)), steps=[1, 2, 5, 10]))
            drawn.get_major_formatter().set_useOffset(False)
        if axis.style == "percent":
            drawn.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
        if axis.ticks is not None:
            drawn.set_ticks(list(axis.ticks), list(map(_literal, axis.ticks.values())))
        drawn.set_label_text(_literal(axis.title), size=9)
        axes.set(**{f"{name}lim": chart.limits(panel, name)})
    axes.set_title(_literal(panel.title), size=9 if chart.width < 250 else 10)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
