"""All that a string's search has found so far: what a checkpoint holds, and what becomes the `Connection`."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from torchmep.core.storage import Record
from torchmep.models.protocol import Model, Pairing
from torchmep.paths.connection import Connection
from torchmep.paths.nodes import has_own_nodes
from torchmep.paths.profile import Profile, Segment
from torchmep.paths.saddle import Bracket
from torchmep.paths.string_path import StringPath
from torchmep.trainers.relaxation import QuickRelaxation, Relaxation


@dataclass
class Counters:
    """The plain numbers of a search."""

    stage: str = "relax"
    iteration: int = 0
    stop_at: int = 0  # the iteration that ends this round
    bead_updates: int = 0
    moving: list[int] = field(default_factory=list)  # the beads of this round
    kept: list[tuple[int, int]] = field(default_factory=list)  # the segments that it leaves alone
    heights: list[float] = field(default_factory=list)  # the inner beads' mean ELBO, in the first round
    barriers: list[float] = field(default_factory=list)  # one a round
    end_elbos: list[float] = field(default_factory=list)
    end_shifts: list[float] = field(default_factory=list)
    end_gains: list[float] = field(default_factory=list)
    curvatures: list[float] = field(default_factory=list)  # at the pass
    doubt: str = ""  # why the ends are no optima
    node_fault: str = ""  # why the model's nodes prove nothing
    verdict: str = ""
    reason: str = ""
    converged: bool = False
    note: str = ""


@dataclass(kw_only=True)
class SearchState:
    now: Counters = field(default_factory=Counters)
    climbs: list[Relaxation] = field(default_factory=list)
    paths: dict[str, StringPath] = field(default_factory=dict)  # "current", and "best" once there are rounds
    profiles: dict[str, Profile] = field(default_factory=dict)  # "line", "latest" and "best"
    trail: list[Model] = field(default_factory=list)  # where the moving beads were an iteration ago
    bracket: Bracket | None = None
    proved: list[Segment] = field(
        default_factory=list
    )  # the first segments, while a sketched path is certified

    @property
    def is_proved(self) -> bool:
        return has_own_nodes(self.paths["current"].models[0]) and not self.now.node_fault

    def record(self) -> Record:
        return {
            "now": asdict(self.now),
            "climbs": [_packed(climb) for climb in self.climbs],
            "bracket": self.bracket and _packed(self.bracket),
            "proved": self.proved,
            "trail": [dict(bead.state_dict()) for bead in self.trail],
            "paths": {name: path.state() for name, path in self.paths.items()},
            "profiles": {name: asdict(profile) for name, profile in self.profiles.items()},
        }

    @classmethod
    def from_record(cls, record: Record, template: Model) -> Self:
        return cls(
            now=Counters(**record["now"]),
            climbs=[
                (QuickRelaxation if "previous" in climb else Relaxation)(**_unpacked(climb, template))
                for climb in record["climbs"]
            ],
            bracket=record["bracket"] and Bracket(**_unpacked(record["bracket"], template)),
            proved=[Segment(*segment) for segment in record.get("proved", ())],
            trail=[template.with_state(bead) for bead in record["trail"]],
            paths={name: StringPath.from_state(path, template) for name, path in record["paths"].items()},
            profiles={name: Profile(**profile) for name, profile in record["profiles"].items()},
        )

    def connection(self, pairing: Pairing[Model], level: float, flat: float) -> Connection:
        now, profile, lower_end = self.now, self.profiles["best"], min(self.now.end_elbos)
        better, height = max(
            (climb.best() for climb in self.climbs), key=lambda best: best[1], default=(None, -np.inf)
        )
        gain = height - max(now.end_elbos)
        is_better = gain > level / 10
        saddle = self.bracket.centre() if self.bracket else None
        return Connection(
            verdict=now.verdict,
            reason=now.reason,
            barrier=profile.barrier(lower_end),
            barrier_seen=profile.barrier_seen(lower_end),
            line_barrier=self.profiles["line"].barrier(lower_end),
            flat_level=flat,
            end_elbos=(now.end_elbos[0], now.end_elbos[1]),
            end_shifts=(now.end_shifts[0], now.end_shifts[1]),
            observations=pairing.first.observations(pairing.data),
            certified=self.is_proved,
            converged=now.converged,
            iterations=now.iteration,
            bead_updates=now.bead_updates,
            sampled=pairing.sampled,
            path=self.paths["current"],
            profile=profile,
            line=self.profiles["line"],
            better=better if is_better else None,
            better_gain=gain if is_better else None,
            saddle=saddle,
            saddle_elbo=saddle.value(pairing.data) if saddle else None,
            saddle_curvatures=tuple(now.curvatures),
            saddle_converged=self.bracket.converged if self.bracket else None,
            notes=pairing.notes
            + ((f"{now.node_fault} So the path is only sampled.",) if now.node_fault else ())
            + ((now.note,) if now.note else ()),
            end_gains=(now.end_gains[0], now.end_gains[1]) if now.end_gains else None,
            scope=pairing.scope,
            data=pairing.data,
            details=pairing.details,
        )


def _packed(holder: Any) -> Record:
    """A dataclass's fields, with each model as its state."""
    return {
        key: dict(item.state_dict()) if isinstance(item, Model) else item
        for key, item in vars(holder).items()
    }


def _unpacked(state: Record, template: Model) -> Record:
    return {key: template.with_state(item) if isinstance(item, dict) else item for key, item in state.items()}
