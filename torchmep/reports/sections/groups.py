"""Each topic's share in each group of documents."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from torchmep.analysis.groups import GroupShares
from torchmep.reports.charts.description import ORANGE, Axis, Chart, Mark, Panel, shortened
from torchmep.reports.csv_files import Table
from torchmep.reports.own_files import Files
from torchmep.reports.sections.base import Section, Subject

_MOST_PANELS, _MOST_ROWS = 20, 50
_RANGE_HEADERS = {"runs_low": "lowest_over_seeds", "runs_high": "highest_over_seeds"}
_SHARE = Axis(start=0, style="percent")


@dataclass(frozen=True)
class Groups(Section):
    template = "groups.html"
    groups: GroupShares

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        return subject.groups and cls(subject.groups)

    @property
    def is_cut(self) -> bool:
        has_more_rows = self.groups.values is None and len(self.groups.groups) > _MOST_ROWS
        return has_more_rows or len(self.groups.names) > _MOST_PANELS

    @cached_property
    def chart(self) -> Chart:
        """A panel for each of the largest topics: lines over many numbers, and otherwise a row a group."""
        groups, largest = self.groups, np.argsort(-self.groups.share.mean(0))[:_MOST_PANELS]
        along = groups.values if len(groups.groups) > 12 else None
        chosen = np.sort(np.argsort(-groups.documents, kind="stable")[:_MOST_ROWS])
        columns, rows = min(len(largest), 5 if along is None else 4), range(len(chosen))
        names = {float(row): shortened(groups.groups[group], 20) for row, group in enumerate(chosen)}
        panels = []
        for number, topic in enumerate(sorted(largest)):
            share, low, high = (table[:, topic] for table in (groups.share, groups.low, groups.high))
            title = f"{topic} {shortened(groups.names[topic])}"
            if along is None:
                ranges = Mark("segments", low[chosen], rows, x2=high[chosen], y2=rows, colour=ORANGE, size=3)
                down = Axis("", len(rows) - 0.5, -0.5, {} if number % columns else names)
                panels.append(Panel([ranges, Mark("point", share[chosen], rows)], _SHARE, down, title))
            else:
                band = Mark("area", along, low, y2=high, colour=ORANGE, opacity=0.5)
                panels.append(Panel([band, Mark("line", along, share, size=1.3)], Axis(), _SHARE, title))
        if along is None:
            return Chart(panels, width=130, height=25 + 12 * len(rows), columns=columns)
        return Chart(panels, width=180, height=100, columns=columns)

    def files(self) -> Files:
        groups = self.groups
        figures = {"share": groups.share} | {key: groups.ranges.get(key) for key in _RANGE_HEADERS}
        figures |= {"low": groups.low, "high": groups.high} | groups.ranges
        kept = {_RANGE_HEADERS.get(key, key): values for key, values in figures.items() if values is not None}
        cells = np.ma.masked_invalid(np.stack(list(kept.values()), axis=2).round(6))
        sizes = {} if groups.clusters is None else {"clusters": groups.clusters}
        rows = (
            [group, topic, name, groups.documents[number], *own, *(size[number] for size in sizes.values())]
            for number, group in enumerate(groups.groups)
            for topic, (name, own) in enumerate(zip(groups.names, cells[number].tolist(), strict=True))
        )
        header = ["group", "topic", "label", "documents", *kept, *sizes]
        return {"groups.csv": Table(header, rows), "groups.png": self.chart}
