"""How the topics' shares depend on the columns of a formula."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from torchmep.analysis.effects.result import Effects
from torchmep.reports.charts.description import COLOURS, Chart, TopicName
from torchmep.reports.charts.labels import shortened, told_apart
from torchmep.reports.csv_files import Table
from torchmep.reports.own_files import Files
from torchmep.reports.sections.base import Section, Subject
from torchmep.reports.share_charts import MOST_ROWS, Shares, forest_chart, lines_chart, rows_chart

_MOST_CONTRASTS = 8


@dataclass(frozen=True)
class EffectFigures(Section):
    view, template, topic_template = "effects", "effects.html", "topic_effects.html"
    effects: Effects
    subject: Subject

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        return cls(subject.effects, subject) if subject.effects else None

    @cached_property
    def drawn(self) -> list[int]:
        return self.subject.largest()

    @cached_property
    def _names(self) -> list[TopicName]:
        return [self.subject.names[topic] for topic in self.drawn]

    @cached_property
    def contrasts(self) -> dict[str, str]:
        """Those that rest on the most data come first."""
        freedom = self.effects.table.groupby("term").df.median().fillna(0).clip(upper=30).round()
        terms = sorted(self.effects.contrasts, key=lambda term: -freedom[term])[:_MOST_CONTRASTS]
        return {term: self.effects.contrasts[term] for term in terms}

    @property
    def notes(self) -> list[str]:
        curves = self.effects.curves
        is_cut = len(self.contrasts) < len(self.effects.contrasts) or len(self.drawn) < len(
            self.subject.topics
        )
        for column, rows in curves.groupby("column") if len(curves) else ():
            has_more_rows = self.effects.kinds[column] == "category" and rows.value.nunique() > MOST_ROWS
            is_cut |= has_more_rows or rows.given.nunique() > len(COLOURS)
        cut = "There is too much to draw it all: effects.csv and curves.csv have the rest."
        return [*self.effects.notes, *[cut] * is_cut]

    @cached_property
    def rows(self) -> dict[int, dict[str, Any]]:
        """For each topic: the tests of whole curves, and its contrasts by their plain words."""
        table, rows = self.effects.table, defaultdict[int, dict[str, Any]](dict)
        for row in table[table.joint_q.notna() & ~table.term.isin(self.effects.contrasts)].itertuples():
            rows[row.topic].setdefault(self._whole(row.term), row)
        for term, words in self.contrasts.items():
            for row in table[table.term == term].itertuples():
                rows[row.topic][words] = row
        return rows

    def _whole(self, term: str) -> str:
        columns = [
            column for column in self.effects.kinds if re.search(rf"(?<!\w){re.escape(column)}(?!\w)", term)
        ]
        return f"{' × '.join(columns) or term}, taken as a whole"

    @cached_property
    def forest(self) -> Chart | None:
        table = self.effects.table
        with_intervals = set(table.dropna(subset="low").term)
        contrasts = {term: words for term, words in self.contrasts.items() if term in with_intervals}
        return forest_chart(self._names, table, contrasts) if contrasts else None

    @cached_property
    def curves(self) -> dict[str, Chart]:
        """By column. Numbers and dates come before categories."""
        table, kinds = self.effects.curves, self.effects.kinds
        columns = sorted(
            table.column.unique() if len(table) else (), key=lambda column: kinds[column] == "category"
        )
        return {column: self._curve(column, table[table.column == column]) for column in columns}

    @cached_property
    def trends(self) -> dict[str, Chart]:
        """For a topic's own view, whose table has the categories."""
        lines = {
            column: chart for column, chart in self.curves.items() if self.effects.kinds[column] != "category"
        }
        return lines or self.curves

    def _curve(self, column: str, table: Any) -> Chart:
        kind, series = self.effects.kinds[column], []
        levels = table.value.unique().tolist()[:MOST_ROWS]
        for given, rows in list(table.groupby("given", sort=False))[: len(COLOURS)]:
            rows = (rows[rows.value.isin(levels)] if kind == "category" else rows).sort_values(
                "topic", kind="stable"
            )
            first = rows[rows.topic == 0]
            figures = {
                name: rows[name].to_numpy().reshape(len(self.subject.topics), -1).T
                for name in ("share", "low", "high")
            }
            places = np.array(first.value.map(levels.index) if kind == "category" else first.position, float)
            series.append(Shares(label=given, places=places, values=first.value.tolist(), **figures))
        if kind == "category":
            chart = rows_chart(self._names, column, told_apart(levels), series)
        else:
            chart = lines_chart(self._names, column, kind, series, has_gaps=False)
        return replace(chart, title=f"Predicted share by {shortened(column)}, with 95% intervals")

    def files(self) -> Files:
        charts = {"effects": self.forest} if self.forest else {}
        for number, chart in enumerate(self.curves.values(), 1):
            charts["curves" if number == 1 else f"curves_{number}"] = chart
        tables = {"effects.csv": _table(self.effects.table), "curves.csv": _table(self.effects.curves)}
        return tables | {
            f"{name}.{ending}": chart for name, chart in charts.items() for ending in ("png", "pdf")
        }


def _table(frame: Any) -> Table:
    return Table(list(frame), frame.astype(object).where(frame.notna(), None).to_numpy())
