"""The result of connecting two optima."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from pkgutil import resolve_name
from typing import Any, Self

from torch import Tensor

import torchmep
from torchmep.config import ReportConfig
from torchmep.core.checks import require_between
from torchmep.core.errors import InputError
from torchmep.core.files import FilePath
from torchmep.core.scratch import scratch_of
from torchmep.core.storage import Record, write_record
from torchmep.models.protocol import Model
from torchmep.paths.nodes import model_at_node
from torchmep.paths.profile import Profile
from torchmep.paths.string_path import StringPath
from torchmep.paths.summary import summary
from torchmep.paths.valley import deepest_valley

_POINTS = ("better", "saddle")
_PARTS = ("path", "profile", "line", "data", *_POINTS)


@dataclass(frozen=True, eq=False)
class Connection:
    """A path between two optima, and how far the ELBO dips along it. All figures are in nats."""

    verdict: str  # "same_optimum", "flat", "barrier" or "inconclusive"
    reason: str
    barrier: float  # the lower end's ELBO minus the path's floor
    barrier_seen: float  # the same, to the lowest node
    line_barrier: float  # `barrier` for the straight line
    flat_level: float
    end_elbos: tuple[float, float]
    end_shifts: tuple[float, float]  # how far relaxing moved each end; for LDA, a share of the tokens
    observations: float
    certified: bool  # the floor is proved, not sampled
    converged: bool
    iterations: int
    bead_updates: int
    sampled: bool  # the string ran on a sample of the data
    path: StringPath = field(repr=False)
    profile: Profile = field(repr=False)
    line: Profile = field(repr=False)
    better: Model | None = field(default=None, repr=False)  # an optimum above both ends, found under a bead
    better_gain: float | None = None  # over the higher end
    saddle: Model | None = field(default=None, repr=False)  # the pass, where there is a barrier
    saddle_elbo: float | None = None
    saddle_curvatures: tuple[float, ...] = ()  # the Hessian's largest eigenvalues; a pass has one above 0
    saddle_converged: bool | None = None
    notes: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)  # particular to the model, such as perplexities
    end_gains: tuple[float, float] | None = None  # what relaxing added to each end's ELBO
    scope: str = ""  # the data that the string saw, in words
    barrier_error: float = 0.0  # its standard error; 0 where the objective is exact
    data: Any = field(default=None, repr=False)  # that data; it is not saved

    @property
    def barrier_per_token(self) -> float:
        return self.barrier / self.observations

    @property
    def end_gap(self) -> float:
        return abs(self.end_elbos[0] - self.end_elbos[1])

    @property
    def valley(self) -> float:
        """The deepest dip between any two measured points. A poor end can hide the barrier, but not this."""
        return deepest_valley(self.profile.elbo)

    @property
    def end_barriers(self) -> tuple[float, float]:
        """The dip below each end."""
        floor = min(self.end_elbos) - self.barrier
        return self.end_elbos[0] - floor, self.end_elbos[1] - floor

    def certified_at(self, position: float, data: Any = None) -> Model:
        """The model on the proved path. Its ELBO is never under the floor, as that of `path.at` can be.

        Args:
            position: In beads, from 0 to `len(path) - 1`.
            data: The string's data. Only a connection that was loaded from a file needs it.

        Example:
            >>> link.certified_at(6.25).value(corpus) >= min(link.end_elbos) - link.barrier
            True
        """
        require_between("position", position, 0, len(self.path) - 1)
        if not self.certified:
            raise InputError("this path was sampled, not proved; use path.at(position)")
        data, nodes = self.data if data is None else data, self.profile.position
        piece = min(int(nodes.searchsorted(position, "right")), len(nodes) - 1)
        before, after = nodes[piece - 1 : piece + 1].tolist()
        start, end = (
            model_at_node(point, point.node(data), data) for point in map(self.path.at, (before, after))
        )
        if start is None or end is None:
            raise InputError("the model's nodes do not belong to its ELBO here; check its node(data)")
        return start.towards(end, (position - before) / (after - before))

    def __str__(self) -> str:
        return "\n".join(summary(self.scalars(), self.path.models[0].unit))

    def _repr_html_(self) -> str:
        return resolve_name("torchmep.reports.notebook:notebook_html")(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def scalars(self) -> dict[str, Any]:
        """Every figure, under the names that `result.json` uses."""
        plain = self._plain()
        derived = {
            "barrier_per_token": self.barrier_per_token,
            "barrier_error_per_token": self.barrier_error / self.observations,
            "line_barrier_per_token": self.line_barrier / self.observations,
            "end_gap": self.end_gap,
            "end_gap_per_token": self.end_gap / self.observations,
            "valley": self.valley,
            "valley_per_token": self.valley / self.observations,
            "end_barriers": self.end_barriers,
            "beads": len(self.path),
        }
        return plain.pop("details") | plain | derived

    def save(self, path: FilePath) -> None:
        """Write a safetensors file that `torchmep.load` reads.

        Args:
            path: The file, which is written whole or not at all.

        Example:
            >>> link.save("path.safetensors")
        """
        first = self.path.models[0]
        parts = {
            "model_kind": first.kind,
            "model": first.saved(),
            "path": self.path.state(),
            "profile": asdict(self.profile),
            "line": asdict(self.line),
            "points": {name: dict(model.state_dict()) for name in _POINTS if (model := getattr(self, name))},
        }
        write_record(path, "connection", {"scalars": self._plain(), **parts})

    def report(
        self,
        path: FilePath,
        corpus: Any = None,
        *,
        columns: Sequence[str] = (),
        quotes: int = ReportConfig.quotes,
    ) -> None:
        """Write one HTML file that needs no network.

        Args:
            path: The file.
            corpus: With it, the page quotes typical documents.
            columns: The metadata to show under each quote.
            quotes: How many for each topic. With 0, the page holds no document.

        Example:
            >>> link.report("report.html", corpus, quotes=1)
        """
        torchmep.write_report(self, path, corpus, columns=columns, quotes=quotes)

    @classmethod
    def from_record(cls, record: Record, template: Model) -> Self:
        # The beads of a large path go where the file's tensors went.
        tensors = [part for part in record["path"]["beads"][0].values() if isinstance(part, Tensor)]
        if scratch := next(filter(None, map(scratch_of, tensors)), None):
            template = scratch.housing(template.copy())
        scalars: Record = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in record["scalars"].items()
        }
        scalars |= {name: template.with_state(state) for name, state in record["points"].items()}
        return cls(
            path=StringPath.from_state(record["path"], template),
            profile=Profile(**record["profile"]),
            line=Profile(**record["line"]),
            **scalars,
        )

    def _plain(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self) if item.name not in _PARTS}
