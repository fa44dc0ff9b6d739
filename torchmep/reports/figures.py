"""Figures, drawn without pyplot so that no window opens and no global state changes."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray

from torchmep.files import atomic

if TYPE_CHECKING:  # a sweep's summary needs no torch
    from torchmep.paths.connection import Connection

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#777777"
COLOURS = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#000000")


def save_figure(figure: Figure, path: Path) -> None:
    with atomic(path) as draft:
        figure.savefig(draft, dpi=130)


def literal(text: str, size: int = 26) -> str:
    """Users' text, shortened, which matplotlib must not read as mathematics."""
    return (text if len(text) <= size else text[: size - 1] + "…").replace("$", r"\$")


def pixels(figure: Figure) -> NDArray[np.uint8]:
    """(height, width, 3)"""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def _path_axes(axes: Axes, title: str) -> None:
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.set(title=title, xlabel="arc length from end A to end B", xlim=(-0.01, 1.01))
    axes.spines[["top", "right"]].set_visible(False)


def profile_figure(link: "Connection") -> Figure:
    """The string beside the straight line, and a close view of the string above its floor."""
    lower_end, unit = min(link.end_elbos), link.path.models[0].unit

    def height(nats: NDArray[np.float64]) -> NDArray[np.float64]:
        return (nats - lower_end) / link.observations

    figure = Figure((11, 4.2), layout="constrained")
    whole, close = figure.subplots(1, 2)
    line, profile, on_beads = link.line, link.profile, link.profile.on_beads
    whole.plot(line.arc_length, height(line.elbo), "--", color=ORANGE, label="straight line")
    for axes in whole, close:
        axes.plot(profile.arc_length, height(profile.elbo), color=BLUE, label="string")
    close.plot(profile.arc_length[on_beads], height(profile.elbo[on_beads]), ".", color=BLUE, label="beads")
    floor = "proved floor" if link.certified else "estimated floor"
    close.stairs(
        height(profile.floor), profile.arc_length, baseline=None, color=GREEN, label=f"{floor}, by piece"
    )
    whole.axhline(-link.barrier_per_token, color=GREEN, linewidth=1, label=floor)
    close.axhline(-link.flat_level / link.observations, color=GREY, linestyle=":", label="level for flat")

    _path_axes(whole, f"Verdict: {link.verdict.replace('_', ' ')}")
    _path_axes(
        close,
        f"Barrier: {'at most' if link.certified else 'about'} {link.barrier_per_token:.2g} nats per {unit}",
    )
    whole.set_ylabel(f"ELBO above the lower end (nats per {unit})")
    for axes in whole, close:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=4, frameon=False, fontsize="small")
    return figure


def snapshot_figure(arc_length: NDArray[np.float64], heights: NDArray[np.float64], title: str) -> Figure:
    figure = Figure((6, 3.4), dpi=90)
    figure.subplots_adjust(0.17, 0.15, 0.97, 0.9)
    axes = figure.subplots()
    axes.plot(arc_length, heights, ".-", color=BLUE)
    _path_axes(axes, title)
    axes.set_ylabel("ELBO above the lower end, per observation", fontsize="small")
    return figure
