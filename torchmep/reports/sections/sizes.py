"""Why this number of topics?"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from torchmep.analysis.sizes import Size, SizeChoice
from torchmep.analysis.survey import Survey
from torchmep.models.topic.topics import Array
from torchmep.reports.charts.description import BLUE, DOTTED, GREY, ORANGE, Axis, Chart, Mark, Panel
from torchmep.reports.charts.labels import shortened
from torchmep.reports.csv_files import Table
from torchmep.reports.own_files import Files
from torchmep.reports.sections.base import Section, Subject

_MOST_COLUMNS = 6
_MEASURES = {
    "replicating": "topics that replicate",
    "perplexity": "held-out perplexity",
    "coherence": "coherence (NPMI)",
}


@dataclass(frozen=True)
class Sizes(Section):
    view, template = "sizes", "sizes.html"
    choice: SizeChoice

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        return (
            cls(subject.result.sizes) if isinstance(subject.result, Survey) and subject.result.sizes else None
        )

    @property
    def title(self) -> str:
        return "How many?"

    @cached_property
    def chart(self) -> Chart:
        topics = [size.topics for size in self.choice.sizes]
        along, panels = (
            Axis("number of topics", ticks={float(size): str(size) for size in topics[::2]}, style="log"),
            [],
        )
        for name, title in _MEASURES.items():
            values, chosen = (
                [getattr(size, name) for size in self.choice.sizes],
                Mark(
                    "rule", self.choice.topics, colour=GREY, dash=DOTTED, size=1.2, label="the number chosen"
                ),
            )
            panels.append(
                Panel(
                    [chosen, Mark("line", topics, values), Mark("point", topics, values, size=3)],
                    along,
                    Axis(title),
                )
            )
        return Chart(panels, width=220, height=170, columns=3)

    @cached_property
    def tree(self) -> Chart:
        """A column for each size up to the first that reaches the chosen one. A topic hangs from its nearest parent."""
        tried = self.choice.sizes
        last = next((n for n, size in enumerate(tried) if size.topics >= self.choice.topics), len(tried) - 1)
        sizes = tried[: max(last + 1, 3)][-_MOST_COLUMNS:]
        heights, branches = list[Array](), []
        for column, size in enumerate(sizes):
            above = heights[-1][size.parents] if column else np.zeros(size.topics)
            heights.append((np.lexsort((-np.array(size.shares), above)).argsort() + 0.5) / size.topics)
            if column:
                at = np.full(size.topics, column)
                branches.append(
                    Mark("segments", at - 1, above, x2=at, y2=heights[-1], colour=GREY, size=1, opacity=0.35)
                )
        x, y = np.repeat(range(len(sizes)), [size.topics for size in sizes]), np.concatenate(heights)
        labels, shares, replicates = (
            np.concatenate([getattr(size, name) for size in sizes])
            for name in ("labels", "shares", "replicates")
        )
        radii = np.minimum(2.5 + 10 * np.sqrt(shares), 6)
        points = [
            Mark(
                "point",
                x[chosen],
                y[chosen],
                size=radii[chosen],
                text=labels[chosen].tolist(),
                details={
                    "topics": [str(sizes[at].topics) for at in x[chosen]],
                    "share": [f"{share:.1%}" for share in shares[chosen]],
                },
                colour=colour,
                label=label,
            )
            for chosen, colour, label in ((replicates, BLUE, "replicates"), (~replicates, ORANGE, "does not"))
            if chosen.any()
        ]
        captions = Mark(
            "caption",
            x[::-1],
            y[::-1],
            size=radii[::-1],
            text=[shortened(label, 24) for label in labels[::-1]],
        )
        columns, top = np.arange(len(sizes)), -0.8 / max(sizes[-1].topics, 8)
        headings = Mark(
            "digits", columns, np.full(len(sizes), top), text=[f"{size.topics} topics" for size in sizes]
        )
        along, down = Axis("", -0.5, len(sizes) - 0.5, style="hidden"), Axis("", 1, 1.5 * top, style="hidden")
        panel = Panel([*branches, *points, captions, headings], along, down)
        return Chart([panel], width=150 * len(sizes), height=max(30 * sizes[-1].topics, 240))

    def splits(self, before: Size, after: Size) -> list[tuple[str, list[str]]]:
        """The topics of one size that have become several replicating ones in the next."""
        children: dict[int, list[str]] = {}
        for parent, label, replicates in zip(after.parents, after.labels, after.replicates, strict=True):
            children.setdefault(parent, []).extend([label] * replicates)
        return [
            (before.labels[parent], labels) for parent, labels in sorted(children.items()) if len(labels) > 1
        ]

    def files(self) -> Files:
        sizes = self.choice.sizes
        tree = (
            [
                size.topics,
                topic,
                size.labels[topic],
                size.shares[topic],
                size.replicates[topic],
                size.parents[topic] if size.parents else None,
            ]
            for size in sizes
            for topic in range(size.topics)
        )
        return {
            "sizes.csv": Table.of(
                {name: [getattr(size, name) for size in sizes] for name in ("topics", *_MEASURES)}
            ),
            "splits.csv": Table(["topics", "topic", "label", "share", "replicates", "parent"], tree),
            "sizes.png": self.chart,
            "splits.png": self.tree,
        }
