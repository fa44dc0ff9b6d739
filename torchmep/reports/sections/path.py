"""How one optimum turns into another: the ELBO along the path, and the words that change."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from torchmep.analysis.changes import FRAMES, Changes, path_changes
from torchmep.analysis.convexity import Convexity
from torchmep.analysis.survey import Survey
from torchmep.config import SIMILAR
from torchmep.models.topic.model import TopicModel
from torchmep.models.topic.topics import Array, on_shared_words
from torchmep.paths.connection import Connection
from torchmep.paths.graph import Link
from torchmep.reports.charts.description import DASHED, DOTTED, GREEN, GREY, ORANGE, Axis, Chart, Mark, Panel
from torchmep.reports.csv_files import Table
from torchmep.reports.own_files import Files
from torchmep.reports.sections.base import MOST_TOPICS, Section, Subject


@dataclass(frozen=True)
class PathWalk(Section):
    view, template = "path", "path.html"
    subject: Subject
    link: Link
    unit: str
    all_changes: Mapping[tuple[int, int], Changes] = field(default_factory=dict)  # by the numbers of the ends
    is_one_of_many: bool = False

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        result = subject.result
        if isinstance(result, Survey) and (land := result.landscape) and land.links:
            own_links = (link for link in land.links if land.home in link.optima)
            changes = {link.optima: change for link, change in zip(land.links, land.changes, strict=True)}
            flattest = min(own_links, key=lambda link: link.figures["barrier"])
            return cls(subject, flattest, result.recommended.unit, changes, is_one_of_many=True)
        connection = result.deepest if isinstance(result, Convexity) else result
        if not isinstance(connection, Connection):
            return None
        if connection.data is None:  # a path that was loaded does not hold its data
            connection = replace(connection, data=subject.data)
        changes = {(0, 1): path_changes(connection)} if isinstance(subject.model, TopicModel) else {}
        return cls(subject, Link.of(0, 1, connection), connection.path.models[0].unit, changes)

    @property
    def title(self) -> str:
        return "Paths" if self.is_one_of_many else "The path"

    @property
    def changes(self) -> Changes | None:
        return self.all_changes.get(self.link.optima)

    @cached_property
    def chart(self) -> Chart:
        """A close view of the path above its floor, and the path beside the straight line."""
        scalars, profile, line = self.link.figures, self.link.profile, self.link.line
        size, dip, is_proved = scalars["observations"], scalars["barrier_per_token"], scalars["certified"]
        elbo, floor, blend = (
            (nats - min(scalars["end_elbos"])) / size for nats in (profile.elbo, profile.floor, line.elbo)
        )
        arc, beads, flat = profile.arc_length, profile.on_beads, scalars["flat_level"] / size
        # What is far less than flat is rounding noise. It is drawn as 0, on an axis that reaches the flat level.
        reach = max(flat, 1e-6 * abs(scalars["end_elbos"][0]) / size, 1e-12)
        elbo, floor, blend = (np.where(abs(nats) < reach / 1000, 0, nats) for nats in (elbo, floor, blend))
        path = Mark("line", arc, elbo, label="the path found")
        lowest = "never below this (proved)" if is_proved else "the lowest value seen"
        pieces = f"each piece's {'proved' if is_proved else 'estimated'} floor"
        close = [
            Mark("segments", arc[:-1], floor, x2=arc[1:], y2=floor, colour=GREEN, size=1, label=pieces),
            path,
            Mark(
                "point",
                arc[beads],
                elbo[beads],
                size=2.5,
                details={"bead": list(map(str, range(len(beads))))},
            ),
            Mark("rule", y=-dip, colour=GREEN, dash=DASHED, size=1.2, label=lowest),
            Mark("rule", y=-flat, colour=GREY, dash=DOTTED, size=1.2, label="counts as flat above this"),
        ]
        straight = Mark(
            "line", line.arc_length, blend, colour=ORANGE, dash=DASHED, label="a straight blend of the two"
        )
        along = Axis("distance along the path, from A to B", 0, 1, style="percent")

        def height(*values: Array) -> Axis:
            low, high = min(-reach, *map(np.min, values)), max(reach / 2, *map(np.max, values))
            margin = 0.06 * (high - low)
            return Axis(f"ELBO above the worse end\n(nats per {self.unit})", low - margin, high + margin)

        return Chart(
            [
                Panel(close, along, height(elbo, floor), "A close view"),
                Panel([path, straight], along, height(elbo, blend), "Beside the straight way from A to B"),
            ],
            width=600,
            height=160,
            title=f"Verdict: {scalars['verdict'].replace('_', ' ')}. {self.barrier}",
        )

    @property
    def barrier(self) -> str:
        scalars = self.link.figures
        bound, error = "at most" if scalars["certified"] else "about", scalars.get("barrier_error_per_token")
        spread = f" (standard error {error:.2g})" if error else ""
        return f"Barrier: {bound} {scalars['barrier_per_token']:.2g} nats per {self.unit}{spread}"

    @cached_property
    def is_known(self) -> list[bool]:
        """For each topic at A, whether it is the topic that has its number elsewhere on the page."""
        if not isinstance(survey := self.subject.result, Survey) or survey.landscape is None:
            return [True] * len(self.subject.topics)
        start = survey.landscape.optima[self.link.optima[0]].as_topics()
        mine, theirs = on_shared_words(self.subject.topics, start)
        similarities = mine.similarities(theirs)
        is_nearest = similarities.argmax(0) == np.arange(len(mine))
        return (
            (similarities.diagonal() >= SIMILAR) | is_nearest & (similarities.diagonal() >= SIMILAR / 2)
        ).tolist()

    def frames(self) -> dict[str, Any]:
        """For the slider. The topics that change most come first."""
        profile, changes, size = self.link.profile, self.changes, self.link.figures["observations"]
        places = np.linspace(0, 1, FRAMES) if changes is None else changes.arc_length
        elbos = np.interp(places, profile.arc_length, profile.elbo).round(3)
        frames = {"elbo": elbos.tolist(), "observations": float(size), "unit": self.unit}
        if changes is None:
            return frames
        start, end = changes.top_words[0], changes.top_words[-1]
        kept = [len({*first} & {*last}) for first, last in zip(start, end, strict=True)]
        order = np.lexsort((-np.abs(changes.shares[-1] - changes.shares[0]), kept))[:MOST_TOPICS].tolist()
        return frames | {
            "topics": order,
            "known": [self.is_known[topic] for topic in order],
            "words": [[frame[topic] for topic in order] for frame in changes.top_words],
            "shares": changes.shares[:, order].round(7).tolist(),
            "moved": changes.documents_moved.round(6).tolist(),
            "switched": changes.main_topic_changed.round(6).tolist(),
        }

    def files(self) -> Files:
        nodes = {} if self.is_one_of_many else self._node_tables()
        return {"profile.png": self.chart, **nodes, **(self._change_tables() if self.all_changes else {})}

    def _node_tables(self) -> Files:
        """`floor` holds from a node to the next."""
        scalars, profile, line = self.link.figures, self.link.profile, self.link.line
        shared = "position", "arc_length", "elbo"
        columns = {name: getattr(profile, name) for name in shared} | {
            "floor": np.append(profile.floor, profile.elbo[-1]),
            "above_lower_end_per_token": (profile.elbo - min(scalars["end_elbos"])) / scalars["observations"],
        }
        return {
            "profile.csv": Table.of(columns),
            "line.csv": Table.of({name: getattr(line, name) for name in shared}),
        }

    def _change_tables(self) -> Files:
        ends, paths = ("from_optimum", "to_optimum"), self.all_changes.items()
        names = self.subject.labels
        trades = (
            [*pair, *vars(trade).values(), names[trade.source], names[trade.target]]
            for pair, changes in paths
            for trade in changes.trades
        )
        frames = (
            [*pair, arc, topic, changes.shares[frame, topic], words]
            + [changes.documents_moved[frame], changes.main_topic_changed[frame], names[topic]]
            for pair, changes in paths
            for frame, arc in enumerate(changes.arc_length)
            for topic, words in enumerate(changes.top_words[frame])
        )
        traded = (
            "from_topic",
            "to_topic",
            "share",
            "words",
            "begins",
            "middle",
            "ends",
            "from_label",
            "to_label",
        )
        seen = "arc_length", "topic", "share", "words", "documents_moved", "main_topic_changed", "label"
        return {"trades.csv": Table(ends + traded, trades), "path_topics.csv": Table(ends + seen, frames)}
