"""How the topics' shares depend on the columns of a formula."""

from dataclasses import dataclass
from typing import Any, Self

from torchmep.analysis.effects.result import Effects
from torchmep.reports.csv_files import Table
from torchmep.reports.own_files import Files
from torchmep.reports.sections.base import Section, Subject


@dataclass(frozen=True)
class EffectFigures(Section):
    effects: Effects

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        return subject.effects and cls(subject.effects)

    def files(self) -> Files:
        return {
            "effects.csv": _table(self.effects.table),
            "curves.csv": _table(self.effects.curves),
        }


def _table(frame: Any) -> Table:
    return Table(list(frame), frame.astype(object).where(frame.notna(), None).to_numpy())
