"""A sweep as a table, a figure and a few lines: the swept keys against the results, over seeds."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from torchmep.errors import InputError
from torchmep.reports.csv_files import write_csv
from torchmep.reports.figures import COLOURS, literal

_SEEDS = ("seed", "seeds", "data.seed", "string.seed")
_MAIN = {
    "fit": ("perplexity", "elbo_per_token"),
    "connect": ("barrier_per_token", "line_barrier_per_token", "end_gap_per_token"),
    "survey": ("perplexity", "coherence", "stable_topics", "barrier_per_token"),
    "convexity": ("optima_count",),
    "transform": ("perplexity",),
    "prepare": ("words", "tokens"),
}
_LONG = ("config", "versions", "links")
_MARKERS = "osD^v"


@dataclass(frozen=True)
class SweepJob:
    name: str
    settings: dict[str, Any]  # its overrides
    result: dict[str, Any]
    error: str

    @cached_property
    def figures(self) -> dict[str, Any]:
        figures = {name: value for name, value in self.result.items() if name not in _LONG}
        return figures | ({"optima_count": len(figures["optima"])} if "optima" in figures else {})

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

    def chosen_figures(self, wanted: list[str] | None) -> list[str]:
        numbers = dict.fromkeys(
            name for job in self.jobs for name, value in job.figures.items() if _is_number(value)
        )
        for name in set(wanted or ()) - numbers.keys():
            raise InputError(f"y={name} is no number in these results; use some of {', '.join(numbers)}")
        main = dict.fromkeys(
            name for job in self.jobs for name in _MAIN.get(job.result.get("command", ""), ())
        )
        return wanted or [name for name in main if name in numbers] or list(numbers)[:3]

    def grouped(self, keys: list[str], name: str) -> dict[tuple[Any, ...], list[float]]:
        """That figure's values for each combination of the keys."""
        groups: dict[tuple[Any, ...], list[float]] = {}
        for job in self.jobs:
            if _is_number(job.figures.get(name)):
                groups.setdefault(tuple(job.settings.get(key) for key in keys), []).append(job.figures[name])
        return groups


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def write_summary(path: Path, sweep: Sweep) -> None:
    names = [
        name for name in dict.fromkeys(n for job in sweep.jobs for n in job.figures) if name not in sweep.keys
    ]

    def cell(value: Any) -> Any:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value

    rows = (
        [
            job.name,
            *map(job.settings.get, sweep.keys),
            *(cell(job.figures.get(name)) for name in names),
            job.error,
        ]
        for job in sweep.jobs
    )
    write_csv(path, ["job", *sweep.keys, *names, "error"], rows)


def sweep_lines(sweep: Sweep, names: list[str]) -> list[str]:
    """Each figure's mean, and its range over the seeds."""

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


def sweep_figure(sweep: Sweep, x: str | None, names: list[str]) -> Figure:
    """A panel a figure. Each seed is a dot, the line is their mean, and the band spans them."""
    others = [key for key in sweep.conditions if key != x]
    ticks = list(dict.fromkeys(job.settings.get(x or "") for job in sweep.jobs))
    is_numeric = all(map(_is_number, ticks))
    place: dict[Any, Any] = {tick: tick if is_numeric else number for number, tick in enumerate(ticks)}
    series = list(dict.fromkeys(tuple(map(job.settings.get, others)) for job in sweep.jobs))
    figure = Figure((max(4 * len(names), 6), 3.8 + 0.2 * (len(series) // 3)), layout="constrained")
    lines = {}
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        groups = sweep.grouped([x or "", *others], name)
        for number, setting in enumerate(series):
            points = sorted((place[key[0]], values) for key, values in groups.items() if key[1:] == setting)
            along, colour = [at for at, _ in points], COLOURS[number % len(COLOURS)]
            low, mean, high = ([pick(values) for _, values in points] for pick in (np.min, np.mean, np.max))
            label = ", ".join(
                f"{key}={literal(str(value))}" for key, value in zip(others, setting, strict=True)
            )
            marker = _MARKERS[number % len(_MARKERS)]
            (lines[label],) = axes.plot(along, mean, "-" if is_numeric else "", color=colour, marker=marker)
            axes.fill_between(along, low, high, color=colour, alpha=0.15, linewidth=0)
            for at, values in points:
                axes.plot([at] * len(values), values, ".", color=colour, alpha=0.5)
        if is_numeric and min(place) > 0 and max(place) >= 10 * min(place):
            axes.set_xscale("log")
            axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
        if len(ticks) <= 12:
            labels = [literal(Path(str(tick)).name, 18) if x else "" for tick in ticks]
            axes.set_xticks(list(place.values()), labels, rotation=0 if is_numeric else 20)
        axes.set(xlabel=x or "", title=name)
        axes.spines[["top", "right"]].set_visible(False)
    if others:
        figure.legend(
            lines.values(), lines, loc="outside lower center", ncols=min(3, len(lines)), frameon=False
        )
    return figure
