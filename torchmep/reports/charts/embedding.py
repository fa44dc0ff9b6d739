"""Charts as a page holds them. `scripts/specification.js` turns them into Vega-Lite, at the screen's width."""

import math
from typing import Any

import numpy as np

from torchmep.reports.charts.description import Chart, Mark, Panel, TopicName

Json = dict[str, Any]
_NUMBERS = "x", "y", "x2", "y2", "low", "high"
_PLAIN = Mark("line")


class EmbeddedCharts:
    """A chart is held once however often it is shown, and so is a list that many panels share."""

    def __init__(self) -> None:
        self._charts: dict[int, tuple[int, Chart]] = {}
        self._lists: dict[tuple[Any, ...], int] = {}

    def number(self, chart: Chart) -> int:
        return self._charts.setdefault(id(chart), (len(self._charts), chart))[0]

    def __bool__(self) -> bool:
        return bool(self._charts)

    def content(self) -> Json:
        charts = [self._chart(chart) for _, chart in self._charts.values()]
        return {"charts": charts, "lists": list(self._lists)}

    def _chart(self, chart: Chart) -> Json:
        panels = [self._panel(chart, panel) for panel in chart.panels]
        return {name: getattr(chart, name) for name in ("width", "height", "columns", "title")} | {
            "panels": panels
        }

    def _panel(self, chart: Chart, panel: Panel) -> Json:
        axes: Json = {}
        for name, axis in ("x", panel.x), ("y", panel.y):
            axes[name] = {
                "title": axis.title,
                "name": axis.name or axis.title,
                "style": axis.style,
                "limits": chart.limits(panel, name),
            }
            if axis.ticks is not None:
                axes[name]["at"] = self._list(map(float, axis.ticks))
                axes[name]["labels"] = self._list(map(_text, axis.ticks.values()))
        spans = {name: abs(axis["limits"][1] - axis["limits"][0]) for name, axis in axes.items()}
        spans["l"] = spans["h"] = spans["x" if panel.y.style == "rows" else "y"]
        return axes | {
            "title": _text(panel.title),
            "marks": [self._mark(mark, spans) for mark in panel.marks],
        }

    def _mark(self, mark: Mark, spans: dict[str, float]) -> Json:
        columns = {}
        for name in _NUMBERS:
            if len(values := np.ravel(getattr(mark, name)).astype(float)):
                # Fine enough that a value which is rounded again for display keeps its last digit.
                values = values.round(5 - math.floor(math.log10(spans[name[0]] or 1)))
                columns[name] = self._list(np.ma.masked_invalid(values).tolist())
        if len(mark.text):
            columns["text"] = self._list(map(_text, mark.text))
        if np.ndim(mark.size):
            columns["size"] = self._list(np.ravel(mark.size).round(1).tolist())
        return {
            "kind": mark.kind,
            "columns": columns,
            "details": [[heading, self._list(cells)] for heading, cells in mark.details.items()],
            "label": _text(mark.label),
            "size": _PLAIN.size if "size" in columns else float(np.ravel(mark.size)[0]),
        } | {name: getattr(mark, name) for name in ("colour", "dash", "shape", "opacity")}

    def _list(self, values: Any) -> int:
        return self._lists.setdefault(tuple(values), len(self._lists))


def _text(text: str) -> str | int:
    """A topic goes by its number."""
    return text.topic if isinstance(text, TopicName) else text
