"""A sweep as a table, a chart and a few lines: the swept keys against the results, over seeds."""

import json
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, cycle
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from torchmep.core.errors import InputError
from torchmep.reports.charts.description import COLOURS, SHAPES, Axis, Chart, Mark, Panel
from torchmep.reports.charts.labels import shortened
from torchmep.reports.csv_files import Table

_SEEDS = ("seed", "seeds", "data.seed", "string.seed")
_MAIN = {
    "fit": ("perplexity", "elbo_per_token"),
    "connect": ("barrier_per_token", "line_barrier_per_token", "end_gap_per_token", "valley_per_token"),
    "survey": ("perplexity", "coherence", "stable_topics", "barrier_per_token"),
    "convexity": ("optima_count",),
    "transform": ("perplexity",),
    "prepare": ("words", "tokens"),
}
_LONG = ("config", "versions", "links")


@dataclass(frozen=True)
class SweepJob:
    name: str
    settings: dict[str, Any]  # its overrides
    result: dict[str, Any]
    error: str

    @cached_property
    def scalars(self) -> dict[str, Any]:
        scalars = {name: value for name, value in self.result.items() if name not in _LONG}
        return scalars | ({"optima_count": len(scalars["optima"])} if "optima" in scalars else {})

    @property
    def stopped_at_flat(self) -> bool:
        return (
            self.result.get("verdict") == "flat" and self.result["config"]["string"]["schedule"] == "refine"
        )


@dataclass(frozen=True)
class Sweep:
    keys: list[str]  # those that differ between jobs
    jobs: list[SweepJob]

    @property
    def conditions(self) -> list[str]:
        """The swept keys that are no seeds."""
        return [key for key in self.keys if key not in _SEEDS]

    def axis(self, wanted: str | None) -> str | None:
        if wanted is not None and wanted not in self.keys:
            raise InputError(f"x={wanted} was not swept; use one of {', '.join(self.keys) or 'no keys'}")
        numeric = [
            key for key in self.conditions if all(_is_number(job.settings.get(key)) for job in self.jobs)
        ]
        return wanted or next(iter(numeric + self.conditions + self.keys), None)

    def chosen_scalars(self, wanted: list[str] | None) -> list[str]:
        numbers = dict.fromkeys(
            name for job in self.jobs for name, value in job.scalars.items() if _is_number(value)
        )
        for name in set(wanted or ()) - numbers.keys():
            raise InputError(f"y={name} is no number in these results; use some of {', '.join(numbers)}")
        main = dict.fromkeys(
            name for job in self.jobs for name in _MAIN.get(job.result.get("command", ""), ())
        )
        return wanted or [name for name in main if name in numbers] or list(numbers)[:3]

    def grouped(self, keys: list[str], name: str) -> dict[tuple[Any, ...], list[float]]:
        """That number's values for each combination of the keys."""
        groups: dict[tuple[Any, ...], list[float]] = {}
        for job in self.jobs:
            if _is_number(job.scalars.get(name)):
                groups.setdefault(tuple(job.settings.get(key) for key in keys), []).append(job.scalars[name])
        return groups


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def summary_table(sweep: Sweep) -> Table:
    names = [
        name for name in dict.fromkeys(n for job in sweep.jobs for n in job.scalars) if name not in sweep.keys
    ]

    def cell(value: Any) -> Any:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value

    rows = (
        [
            job.name,
            *map(job.settings.get, sweep.keys),
            *(cell(job.scalars.get(name)) for name in names),
            job.error,
        ]
        for job in sweep.jobs
    )
    return Table(["job", *sweep.keys, *names, "error"], rows)


def sweep_lines(sweep: Sweep, names: list[str]) -> list[str]:
    """Each number's mean, and its range over the seeds."""

    def spread(values: list[float]) -> str:
        if len(values) < 2:
            return f"{values[0]:.5g}" if values else ""
        return f"{np.mean(values):.5g} ({min(values):.5g} to {max(values):.5g})"

    groups = [sweep.grouped(sweep.conditions, name) for name in names]
    rows = [[*sweep.conditions, *names]]
    for setting in dict.fromkeys(setting for group in groups for setting in group):
        rows.append([*map(str, setting), *(spread(group.get(setting, [])) for group in groups)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def sweep_chart(sweep: Sweep, x: str | None, names: list[str]) -> Chart:
    """A panel a result. Each seed is a dot, the line is their mean, and the band spans them."""
    others = [key for key in sweep.conditions if key != x]
    ticks = list(dict.fromkeys(job.settings.get(x or "") for job in sweep.jobs))
    is_numeric = all(map(_is_number, ticks))
    place: dict[Any, Any] = {tick: tick if is_numeric else number for number, tick in enumerate(ticks)}
    labels = {
        at: shortened(Path(str(tick)).name, max(44 // len(ticks), 8)) if x else ""
        for tick, at in place.items()
    }
    is_wide = is_numeric and min(place) > 0 and max(place) >= 10 * min(place)
    along = Axis(x or "", ticks=labels if len(ticks) <= 12 else None, style="log" if is_wide else "plain")
    series = list(dict.fromkeys(tuple(map(job.settings.get, others)) for job in sweep.jobs))
    panels = []
    for name in names:
        groups, marks = sweep.grouped([x or "", *others], name), []
        for setting, colour, shape in zip(series, cycle(COLOURS), cycle(SHAPES), strict=False):
            points = sorted((place[key[0]], values) for key, values in groups.items() if key[1:] == setting)
            places, seeds = [at for at, _ in points], [values for _, values in points]
            low, mean, high = (list(map(pick, seeds)) for pick in (min, fmean, max))
            label = ", ".join(
                f"{key}={shortened(str(value))}" for key, value in zip(others, setting, strict=True)
            )
            dots = np.repeat(places, list(map(len, seeds)))
            marks += [
                Mark("area", places, low, y2=high, colour=colour, opacity=0.15),
                Mark("line", places, mean, colour=colour, opacity=float(is_numeric)),
                Mark("point", dots, [*chain(*seeds)], colour=colour, opacity=0.5),
                Mark("point", places, mean, colour=colour, shape=shape, size=4, label=label),
            ]
        panels.append(Panel(marks, along, Axis(), name))
    return Chart(panels, width=max(320, 480 // len(names)), height=280, columns=len(names))
