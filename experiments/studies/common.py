"""What the studies share: their settings, corpora, the measurement of a barrier, and its picture."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import torchmep
from experiments.benchmarks.common import FILES
from torchmep import Connection, Corpus, InputError, Model, StringConfig, SVIConfig
from torchmep.paths.valley import deepest_valley
from torchmep.trainers.cache import Cache

STUDIES = (
    "real_text",
    "topics",
    "data_size",
    "choices",
    "degeneracy",
    "quality",
    "mixtures",
    "bahraini",
    "equal_ends",
    "depth",
    "families",
    "paper",
)
BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#777777"  # Okabe and Ito's
TEXTBOOK = SVIConfig(start="random", passes=20, batch_size=64)
SERIES = (
    ("line", "straight line", ORANGE, "^"),
    ("barrier", "string", BLUE, "o"),
    ("doubled", "beads doubled", GREEN, "s"),
)
DIPS = (
    ("line", "aligned line", ORANGE, "^"),
    ("barrier", "string: barrier", BLUE, "o"),
    ("valley", "string: deepest valley", GREEN, "s"),
)
Row = dict[str, Any]


@dataclass
class Setup:
    study: str = "topics"
    size: str = "quick"  # or "full". A quick run only shows that the study works
    corpora: str | None = None  # the folder with ap/, nyt/ and kos/
    out: str = "outputs/studies"

    def pick(self, quick: Any, full: Any) -> Any:
        return full if self.size == "full" else quick

    def pairs(self, count: int = 5) -> Iterator[tuple[int, tuple[int, int]]]:
        """Each pair's number and seeds."""
        return ((pair, (2 * pair, 2 * pair + 1)) for pair in range(self.pick(1, count)))

    def split(self, name: str) -> tuple[Corpus, Corpus]:
        if self.size != "full":
            return torchmep.synthetic(60, 100, 4, 30).split(0.2)
        if name != "sotu" and self.corpora is None:
            raise InputError(f"this study reads {FILES[name]}; give its parent folder as corpora=FOLDER")
        corpus = (
            torchmep.state_of_the_union() if name == "sotu" else Corpus.read(Path(self.corpora, FILES[name]))
        )
        return corpus.split(0.1)

    def small(self, name: str, documents: int = 500, words: int = 1000) -> Corpus:
        """A sample of the training documents, over its commonest words."""
        sample = self.split(name)[0].sample(documents)
        commonest = np.argsort(-sample.counts.sum(0).A1, kind="stable")[:words]
        return sample.with_vocabulary(sample.vocabulary[word] for word in commonest)

    def kept(self, cell: str, rows: Callable[[], Iterable[Row]]) -> list[Row]:
        """A finished cell stays in the folder `out`, so that a stopped study goes on from there."""
        cache = Cache(Path(self.out, f"{self.study}-{self.size}"))
        return cache.get("-".join(re.findall(r"\w+", cell)), lambda: {"rows": list(rows())})["rows"]

    def fixed(self, **changes: Any) -> StringConfig:
        string = replace(StringConfig(schedule="fixed", iterations=100, better=False), **changes)
        return self.pick(replace(string, beads=3, iterations=2, relax_updates=50, tolerance=0.01), string)


def barriers(a: Model, b: Model, data: Any, string: StringConfig) -> tuple[Row, Connection]:
    """Proved bounds in nats per observation: the straight line, the string, and the string with doubled beads."""
    link = torchmep.connect(a, b, data, string=string)
    first, last = link.path.beads[0], link.path.beads[-1]
    doubled = link
    if not (is_same := link.verdict == "same_optimum"):
        doubled = torchmep.connect(
            first, last, data, string=replace(string, beads=2 * string.beads - 1, relax=False)
        )
    beads = link.path.elbos(data)
    nats = {
        "line": link.line_barrier,
        "barrier": link.barrier,
        "doubled": doubled.barrier,
        "doubled_seen": doubled.barrier_seen,
        "lowest_bead": min(link.end_elbos) - beads.min(),
        "above_ends": beads.max() - max(link.end_elbos),
        "end_gap": link.end_gap,
    }
    about = {"distinct": not is_same, "moved": first.shift(last), "observations": link.observations}
    return about | {name: value / link.observations for name, value in nats.items()}, link


def dips(link: Connection) -> Row:
    """In nats per observation. A proof looks closely only near its floor, so the valley also looks between beads."""
    heights = dict(zip(link.profile.position.tolist(), link.profile.elbo.tolist(), strict=True))
    for middle in np.arange(0.5, len(link.path) - 1).tolist():
        if link.certified and middle not in heights:
            heights[middle] = link.path.at(middle).node(link.data).elbo
    nats = {
        "line": link.line_barrier,
        "barrier": link.barrier,
        "valley": deepest_valley(np.array([heights[position] for position in sorted(heights)])),
        "end_gap": link.end_gap,
    }
    about = {"moved": link.path.beads[0].shift(link.path.beads[-1]), "observations": float(link.observations)}
    return about | {name: value / link.observations for name, value in nats.items()}


def panels(count: int, height: float = 3.6) -> tuple[Figure, list[Axes]]:
    figure = Figure((max(3.7 * count, 7.5), height), layout="constrained")
    axes = list(figure.subplots(1, count, squeeze=False)[0])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def draw_barriers(
    axes: Axes, table: pd.DataFrame, x: str, unit: str = "token", flat: float | None = 1e-3
) -> None:
    """A mark for each pair of distinct optima. Over numbers, a line joins the medians."""
    ticks = list(dict.fromkeys(table[x]))
    distinct = table[table.distinct]
    for number, (column, label, colour, marker) in enumerate(SERIES):
        places = distinct[x].map(ticks.index).astype(float) + 0.17 * (number - 1)
        values = distinct[column].clip(lower=1e-5)
        axes.plot(places, values, marker, color=colour, label=label, markersize=4, alpha=0.7)
        if pd.api.types.is_numeric_dtype(table[x]):
            axes.plot(values.groupby(places).median(), color=colour, linewidth=1)
    if flat:
        axes.axhline(flat, color=GREY, linestyle=":", label="level for flat")
    axes.set(yscale="log", xlabel=x.replace("_", " "), xlim=(-0.5, len(ticks) - 0.5))
    axes.set_ylabel(f"barrier (nats per {unit})" if unit else "barrier (nats)")
    axes.set_xticks(range(len(ticks)), map(str, ticks))


def draw_means(axes: Axes, table: pd.DataFrame, x: str, series: Iterable[tuple[str, ...]] = DIPS) -> None:
    """A faint mark for each pair, and their mean with two standard errors to each side."""
    ticks = list(dict.fromkeys(table[x]))
    for number, (column, label, colour, marker) in enumerate(series):
        places = table[x].map(ticks.index).astype(float) + 0.17 * (number - 1)
        means = table[column].groupby(places).agg(["mean", "sem"])
        means["mean"] = means["mean"].clip(lower=1e-5)
        axes.plot(places, table[column].clip(lower=1e-5), marker, color=colour, markersize=3, alpha=0.3)
        axes.errorbar(
            means.index, means["mean"], 2 * means["sem"], fmt=marker, color=colour, label=label, capsize=2
        )
    axes.axhline(1e-3, color=GREY, linestyle=":", label="level for flat")
    axes.set(yscale="log", xlim=(-0.5, len(ticks) - 0.5))
    axes.set_xticks(range(len(ticks)), map(str, ticks))
    axes.spines[["top", "right"]].set_visible(False)


def with_legend(figure: Figure, panel: int = 0) -> Figure:
    figure.legend(
        *figure.axes[panel].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False
    )
    return figure


def run_study(setup: Setup) -> pd.DataFrame:
    if setup.study not in STUDIES or setup.size not in ("quick", "full"):
        raise InputError(f"study is one of {', '.join(STUDIES)}, and size is quick or full")
    study, start, rows = import_module(f"experiments.studies.{setup.study}"), time.perf_counter(), []
    for row in study.rows(setup):
        rows.append(row)
        print(
            *(
                f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
                for key, value in row.items()
            ),
            flush=True,
        )
    table, folder = pd.DataFrame(rows), Path(setup.out)
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / f"{setup.study}.csv", index=False, float_format="%.6g")
    study.figure(table).savefig(folder / f"{setup.study}.png", dpi=110)
    print(f"Wrote {folder / setup.study}.csv and .png in {time.perf_counter() - start:.0f} s.")
    return table
