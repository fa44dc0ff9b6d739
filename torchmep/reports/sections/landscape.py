"""What stands between a survey's optima."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np

from torchmep.analysis.landscape import Landscape
from torchmep.analysis.survey import Survey
from torchmep.reports.charts.description import BLUE, DOTTED, GREY, ORANGE, Axis, Chart, Mark, Panel
from torchmep.reports.csv_files import Table
from torchmep.reports.own_files import Files
from torchmep.reports.sections.base import Section, Subject


@dataclass(frozen=True)
class BarrierTree(Section):
    view, template = "path", "landscape.html"
    land: Landscape

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        if isinstance(survey := subject.result, Survey) and (land := survey.landscape):
            return cls(land)
        return None

    @property
    def title(self) -> str:
        return "Paths"

    def files(self) -> Files:
        land = self.land
        direct = {link.optima: link.figures["verdict"] for link in land.links}

        def row(a: int, b: int) -> list[Any]:
            barrier = land.barriers[a, b]
            ends = a, b, land.runs[a], land.runs[b], land.elbos[a], land.elbos[b]
            return [*ends, barrier, barrier / land.tokens, barrier <= land.flat_level, direct.get((a, b))]

        header = [f"{name}_{end}" for name in ("optimum", "runs", "elbo") for end in "ab"]
        header += ["barrier", "barrier_per_token", "flat", "direct_link"]
        table = Table(header, (row(a, b) for a, b in combinations(range(len(land.optima)), 2)))
        return {"barriers.csv": table, **({"tree.png": self.chart} if land.links else {})}

    @cached_property
    def chart(self) -> Chart:
        return tree_chart(self.land)


def tree_chart(land: Landscape) -> Chart:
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
    marks = [Mark("rule", y=flat, colour=GREY, dash=DOTTED, label="counts as flat above this")]
    forks = []
    for left, right, depth, is_flat in joins:
        across, down = [places[left]] * 2 + [places[right]] * 2, [depths[left], depth, depth, depths[right]]
        colour = BLUE if is_flat else ORANGE
        marks.append(Mark("segments", across[:-1], down[:-1], x2=across[1:], y2=down[1:], colour=colour))
        forks.append(
            (
                across[0] / 2 + across[-1] / 2,
                depth,
                f"optima {left} and {right} join" + " on a flat path" * is_flat,
            )
        )
        places[left], depths[left] = (places[left] + places[right]) / 2, depth
    gaps = [f"{(land.elbos[number] - land.elbos[0]) / land.tokens:.2g} nats per token" for number in order]
    names = [f"optimum {number}" for number in order]
    marks += [
        Mark("point", [x for x, _, _ in forks], [y for _, y, _ in forks], text=[name for *_, name in forks]),
        Mark(
            "point",
            range(len(order)),
            np.zeros(len(order)),
            size=4.5,
            text=names,
            details={"fit against the best": gaps},
        ),
        Mark("caption", range(len(order)), np.zeros(len(order)), size=5, text=list(map(str, order))),
    ]
    deepest = max(depths[0], 1e-9)
    across_axis, dip = (
        Axis("", -0.7, len(order) - 0.3, style="hidden"),
        Axis("dip (nats per token)", 1.3 * deepest, -0.15 * deepest),
    )
    return Chart(
        [Panel(marks, across_axis, dip)],
        width=600,
        height=220,
        title="The optima, numbered from the best, and the dips between them",
    )
