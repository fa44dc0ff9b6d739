"""The figures of a survey and of a report."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from torchmep.analysis.groups import GroupShares
from torchmep.analysis.landscape import Landscape
from torchmep.analysis.stability import TopicStability
from torchmep.analysis.survey import Survey
from torchmep.paths.profile import Profile
from torchmep.reports.figures import BLUE, GREEN, GREY, ORANGE, literal

SLIDER_AXES = 0.1, 0.98  # where the plot begins and ends, as shares of the figure's width
MOST_PANELS, MOST_ROWS = 20, 50


def _plain(figure: Figure) -> Figure:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def nearest_optimum(survey: Survey) -> int:
    """The one nearest to the recommended model."""
    assert survey.landscape is not None
    return int(np.argmin([survey.recommended.shift(optimum) for optimum in survey.landscape.optima]))


def shown_link(survey: Survey) -> int:
    """The flattest link of that optimum."""
    assert survey.landscape is not None
    nearest, links = nearest_optimum(survey), survey.landscape.links
    return int(np.argmin([link.figures["barrier"] if nearest in link.optima else np.inf for link in links]))


def slider_figure(profile: Profile, line: Profile, figures: Mapping[str, Any], unit: str) -> Figure:
    """The string above the straight line, on one fixed horizontal axis, which a page can draw a marker on."""
    lower_end, size = min(figures["end_elbos"]), figures["observations"]
    figure = Figure((9.5, 4.4))
    figure.subplots_adjust(SLIDER_AXES[0], 0.11, SLIDER_AXES[1], 0.93, hspace=0.3)
    close, whole = figure.subplots(2, 1, sharex=True, height_ratios=(3, 2))
    for axes in close, whole:
        axes.plot(profile.arc_length, (profile.elbo - lower_end) / size, color=BLUE, label="the path found")
        axes.set_xlim(0, 1)
    floor = "never below this (proved)" if figures["certified"] else "the lowest value seen"
    close.axhline(-figures["barrier_per_token"], color=GREEN, linestyle="-.", label=floor)
    close.axhline(-figures["flat_level"] / size, color=GREY, linestyle=":", label="counts as flat above this")
    whole.plot(
        line.arc_length,
        (line.elbo - lower_end) / size,
        "--",
        color=ORANGE,
        label="a straight blend of the two",
    )
    close.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, borderaxespad=0)
    whole.legend(
        handles=whole.lines[1:], loc="lower left", bbox_to_anchor=(0, 1), frameon=False, borderaxespad=0
    )
    whole.set_xlabel("distance along the path, from A to B")
    figure.supylabel(f"fit above the worse end (ELBO, nats per {unit})", x=0.003, fontsize="medium")
    return _plain(figure)


def tree_figure(land: Landscape) -> Figure:
    """The disconnectivity tree: two branches join as deep as the link between them dips."""
    flat, members = land.flat_level / land.tokens, {number: [number] for number in range(len(land.optima))}
    joins = []
    for link in sorted(land.tree, key=lambda link: link.figures["barrier"]):
        left, right = sorted(
            next(key for key, group in members.items() if end in group) for end in link.optima
        )
        joins.append((left, right, max(link.figures["barrier_per_token"], flat), link.is_flat))
        members[left] += members.pop(right)
    order = members[0]
    places, depths = {number: float(place) for place, number in enumerate(order)}, dict.fromkeys(order, 0.0)

    figure = Figure((9.5, 3.2), layout="constrained")
    axes = figure.subplots()
    for left, right, depth, is_flat in joins:
        corners = [places[left]] * 2 + [places[right]] * 2, [depths[left], depth, depth, depths[right]]
        axes.plot(*corners, color=BLUE if is_flat else ORANGE, solid_capstyle="projecting")
        places[left], depths[left] = (places[left] + places[right]) / 2, depth
    axes.axhline(flat, color=GREY, linestyle=":", zorder=0)
    axes.annotate(
        "flat", (1, flat), (-2, 3), ("axes fraction", "data"), "offset points", ha="right", color=GREY
    )
    axes.plot(range(len(order)), np.zeros(len(order)), "o", color=BLUE, clip_on=False)
    gaps = (np.array(land.elbos) - land.elbos[0]) / land.tokens
    labels = [f"{number}\n{gaps[number]:.4f}" if len(order) <= 14 else str(number) for number in order]
    axes.set_xticks(range(len(order)), labels)
    axes.set(
        xlim=(-0.7, len(order) - 0.3), ylim=(1.3 * max(depths[0], 1e-9), 0), ylabel="dip (nats per token)"
    )
    axes.set_xlabel(
        "optimum, and its fit against the best one (nats per token)" if len(order) <= 14 else "optimum"
    )
    axes.xaxis.tick_top()
    axes.xaxis.set_label_position("top")
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    return figure


def stability_figure(survey: Survey) -> Figure:
    rows = sorted(survey.stability, key=lambda row: row.similarity)
    figure = Figure((8, 1 + 0.22 * min(len(rows), 150)), layout="constrained")
    axes = figure.subplots()
    colours = [BLUE if row.status == "stable" else ORANGE for row in rows]
    bars = axes.barh(range(len(rows)), [max(row.similarity, 0) for row in rows], color=colours)
    if len(rows) <= 150:
        axes.bar_label(
            bars,
            [f"{row.status}, {row.found_in}/{len(survey.models)}" for row in rows],
            padding=3,
            fontsize="small",
        )
        axes.set_yticks(range(len(rows)), [f"{row.topic} {literal(row.label, 34)}" for row in rows])
    axes.axvline(survey.threshold, color=GREY, linestyle=":", zorder=0)
    axes.set(
        xlim=(0, 1.22),
        xticks=np.linspace(0, 1, 6),
        ylim=(-1, len(rows)),
        xlabel="mean similarity to the other runs",
    )
    return _plain(figure)


def groups_figure(groups: GroupShares, topics: Sequence[TopicStability]) -> Figure:
    """A panel for each of the largest topics: lines over many numbers, and otherwise a row a group."""
    shown = sorted(sorted(topics, key=lambda row: -row.share)[:MOST_PANELS], key=lambda row: row.topic)
    along = groups.values if len(groups.groups) > 12 else None
    chosen = np.sort(np.argsort(-groups.documents, kind="stable")[:MOST_ROWS])
    columns = min(len(shown), 4 if along is not None else 5)
    rows = math.ceil(len(shown) / columns)
    height = 1.7 if along is not None else 0.95 + 0.125 * len(chosen)
    figure = Figure((10, rows * height), layout="constrained")
    panels = figure.subplots(
        rows, columns, squeeze=False, sharex=along is not None, sharey=along is None
    ).ravel()
    for axes, row in zip(panels, shown, strict=False):
        share, low, high = (table[:, row.topic] for table in (groups.share, groups.low, groups.high))
        if along is not None:
            axes.fill_between(along, low, high, color=ORANGE, alpha=0.5, linewidth=0)
            axes.plot(along, share, color=BLUE, linewidth=1)
            axes.set_ylim(0)
        else:
            axes.hlines(range(len(chosen)), low[chosen], high[chosen], color=ORANGE, linewidth=2.5)
            axes.plot(share[chosen], range(len(chosen)), "o", color=BLUE, markersize=3, clip_on=False)
            axes.set(xlim=0, ylim=(len(chosen) - 0.5, -0.5))
            axes.tick_params(axis="y", length=0)
        (axes.xaxis if along is None else axes.yaxis).set_major_formatter(
            lambda share, _: f"{100 * share:.3g}%"
        )
        axes.locator_params(axis="x" if along is None else "y", nbins=3)
        axes.tick_params(labelsize=7.5)
        axes.set_title(f"{row.topic} ({row.status})\n{literal(row.label)}", fontsize=8.5)
    if along is None:
        panels[0].set_yticks(range(len(chosen)), [literal(groups.groups[group], 20) for group in chosen])
    for axes in panels[len(shown) :]:
        axes.remove()
    return _plain(figure)
