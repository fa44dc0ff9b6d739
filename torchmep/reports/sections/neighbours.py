"""The map of the topics, and each one's neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from torchmep.analysis.neighbours import TopicMap, map_of
from torchmep.corpus.word_rules import in_a_row
from torchmep.models.topic.model import TopicModel
from torchmep.models.topic.topics import Array
from torchmep.reports.charts.description import GREY, PALE_BLUE, PALE_ORANGE, Axis, Chart, Mark, Panel
from torchmep.reports.own_files import Files
from torchmep.reports.sections.base import Section, Subject

_NEIGHBOURS = 3


@dataclass(frozen=True)
class Neighbours(Section):
    view, template = "map", "map.html"
    topic_template, is_under_words = "neighbours.html", True
    subject: Subject

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        return cls(subject) if isinstance(subject.model, TopicModel) and len(subject.topics) > 1 else None

    @cached_property
    def map(self) -> TopicMap:
        subject, corpus = self.subject, self.subject.corpus
        return map_of(
            subject.topics, subject.proportions[corpus.counts.getnnz(axis=1) > 0] if corpus else None
        )

    @staticmethod
    def nearest(nearness: Array, topic: int, least: float) -> list[tuple[int, float]]:
        closest = np.argsort(-nearness[topic], kind="stable")[: _NEIGHBOURS + 1].tolist()
        others = [other for other in closest if other != topic and nearness[topic, other] >= least]
        return [(other, nearness[topic, other]) for other in others[:_NEIGHBOURS]]

    @cached_property
    def chart(self) -> Chart:
        subject, (x, y) = self.subject, self.map.positions.T
        shares, words = subject.topics.shares(), subject.topics.top_words(6)
        placed = np.array([topic for topic in np.argsort(-shares, kind="stable") if np.isfinite(x[topic])])
        radii = np.maximum(np.clip(190 / np.sqrt(len(placed)), 14, 28) * np.sqrt(shares / shares.max()), 9)
        is_doubtful = np.array([row.status != "stable" for row in subject.verdicts] or [False] * len(shares))
        first, second = np.array(self.map.links, int).reshape(-1, 2).T
        marks = [
            Mark(
                "segments", x[first], y[first], x2=x[second], y2=y[second], colour=GREY, size=1, opacity=0.45
            )
        ]
        for chosen, colour, label in (
            (placed[~is_doubtful[placed]], PALE_BLUE, "stable"),
            (placed[is_doubtful[placed]], PALE_ORANGE, "not stable"),
        ):
            details = {
                "share of the text": [f"{shares[topic]:.1%}" for topic in chosen],
                "words": [in_a_row(words[topic]) for topic in chosen],
            }
            if len(chosen):
                names, label = [subject.names[topic] for topic in chosen], label * bool(is_doubtful.any())
                marks.append(
                    Mark(
                        "point",
                        x[chosen],
                        y[chosen],
                        size=radii[chosen],
                        text=names,
                        details=details,
                        colour=colour,
                        label=label,
                    )
                )
        marks += [
            Mark("digits", x[placed], y[placed], text=list(map(str, placed))),
            Mark(
                "caption",
                x[placed],
                y[placed],
                size=radii[placed],
                text=[subject.names[topic] for topic in placed],
            ),
        ]
        height = float(np.clip(120 * np.sqrt(len(placed)), 300, 900))
        panel = Panel(
            marks,
            Axis("", -0.09, 1.09, style="hidden"),
            Axis("", -36 / height, 1 + 60 / height, style="hidden"),
        )
        return Chart([panel], width=1.4 * height, height=height)

    def files(self) -> Files:
        """Only for a survey: loading Matplotlib would slow a plain fit, whose page can save the map."""
        return {"map.png": self.chart} if self.subject.verdicts else {}
