"""Would another run have found this topic?"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from torchmep.analysis.stability import STABLE, TopicStability
from torchmep.analysis.survey import Survey
from torchmep.reports.charts.description import DOTTED, GREY, ORANGE, Axis, Chart, Mark, Panel
from torchmep.reports.csv_files import Table
from torchmep.reports.own_files import Files
from torchmep.reports.sections.base import Section, Subject


@dataclass(frozen=True)
class Stability(Section):
    view, template = "trust", "stability.html"
    survey: Survey
    subject: Subject

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        return cls(subject.result, subject) if isinstance(subject.result, Survey) else None

    @property
    def title(self) -> str:
        return "Verdicts"

    @cached_property
    def chart(self) -> Chart:
        largest = [self.survey.stability[topic] for topic in self.subject.largest()]
        rows = sorted(largest, key=lambda row: (-row.repeats, -np.nan_to_num(row.replicates), row.topic))
        places, verdicts = np.arange(len(rows)), {"verdict": [row.status for row in rows]}
        repeats, replicates = [row.repeats for row in rows], [row.replicates for row in rows]
        marks = [
            Mark("rule", STABLE, colour=GREY, dash=DOTTED, size=1.2, label=f"stable needs {STABLE:.0%}"),
            Mark("point", repeats, places, size=5.5, details=verdicts, label="with another seed"),
            Mark(
                "point",
                replicates,
                places,
                size=3.5,
                details=verdicts,
                label="in another sample",
                colour=ORANGE,
                shape="diamond",
            ),
        ]
        along = Axis("chance of finding the topic again", -0.02, 1.02, style="percent")
        return Chart(
            [Panel(marks, along, Axis.of_rows([self.subject.names[row.topic] for row in rows]))], width=380
        )

    def files(self) -> Files:
        names = [field.name for field in fields(TopicStability)]
        rows = ([getattr(row, name) for name in names] for row in self.survey.stability)
        copies = self.survey.duplicates()
        duplicates = {"duplicates.csv": Table(["input_row", "same_as"], copies.items())} if copies else {}
        return {"stability.csv": Table(names, rows), "stability.png": self.chart, **duplicates}
