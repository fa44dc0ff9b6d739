"""The plots and tables that a model gives of itself."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol, Self, runtime_checkable

from torchmep.analysis.convexity import Convexity
from torchmep.models.protocol import Model
from torchmep.paths.connection import Connection
from torchmep.reports.charts.description import Chart, Panel
from torchmep.reports.csv_files import Table
from torchmep.reports.own_files import Files
from torchmep.reports.sections.base import Result, Section, Subject


@runtime_checkable
class Plotted(Protocol):
    def report_plot(self) -> Panel | None:
        """This fit in one panel, which stands beside those of other fits."""


@runtime_checkable
class Tabulated(Protocol):
    def report_tables(self) -> Mapping[str, Table]:
        """This fit's own CSV files, by name."""


@dataclass(frozen=True)
class FamilyViews(Section):
    view, template = "fit", "family.html"
    charts: Mapping[str, Chart]  # by file name
    result: Result

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        result, shown = subject.result, {}
        if isinstance(result, Model):
            shown["model.png"] = {"The fit": result}
        if isinstance(result, Convexity):
            best = (model.aligned_to(result.optima[0]) for model in result.optima[:3])
            shown["optima.png"] = {f"Optimum {number}": model for number, model in enumerate(best)}
        if isinstance(link := result.deepest if isinstance(result, Convexity) else result, Connection):
            saddle = {"The pass": link.saddle} if link.saddle else {}
            shown["ends.png"] = {"End A": link.path.models[0], **saddle, "End B": link.path.models[-1]}
        charts = {name: chart for name, models in shown.items() if (chart := _side_by_side(models, subject))}
        return cls(charts, result) if charts or isinstance(result, Tabulated) else None

    @property
    def title(self) -> str:
        return "The fit" if isinstance(self.result, Model) else "The ends"

    def files(self) -> Files:
        return {**self.charts, **(self.result.report_tables() if isinstance(self.result, Tabulated) else {})}


def _side_by_side(models: Mapping[str, Model], subject: Subject) -> Chart | None:
    panels = []
    for title, model in models.items():
        if isinstance(model, Plotted):
            if subject.data is not None:
                model.value(subject.data)  # a model that was loaded then knows its data
            if panel := model.report_plot():
                panels.append(replace(panel, title=f"{title}: ELBO {model.value(subject.data):,.2f}"))
    return Chart(panels, width=300, height=280, columns=len(panels), is_shared=True) if panels else None
