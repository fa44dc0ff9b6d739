"""Connect two models whose ELBO is a Monte Carlo estimate: rounds of Adam steps, each scored on fresh draws.

A network never stops rising, so beads that trained alone would hide any dip. The ends therefore take every
step that the beads take.
"""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch

from torchmep.config import StringConfig
from torchmep.core.errors import require_same_job
from torchmep.core.limits import require_memory
from torchmep.core.storage import Record
from torchmep.models.stochastic.base import ROUND, NoisyModel
from torchmep.models.stochastic.optimiser import Adam, pace
from torchmep.paths.connection import Connection
from torchmep.paths.estimation import Estimate, estimate_barrier
from torchmep.paths.string_path import StringPath
from torchmep.trainers.checkpoint import digest
from torchmep.trainers.events import BeadsMeasured, Callback, PathCertified, Progress, StringFinished
from torchmep.trainers.room import beads_that_fit, paired

_STALLED = 0.9  # a round that leaves this share of the barrier has made no progress
_SLACK = 0.2  # of the flat level: the gaps between scored points, and the jitter that the steps leave
_MEASUREMENTS = 5  # of the beads, in a round
_COPIES = 4  # of a bead: itself, its gradient and Adam's two moments


@dataclass
class _Counters:
    iteration: int = 0
    round_start: int = 0
    bead_updates: int = 0
    barriers: list[float] = field(default_factory=list)  # one for each finished round


class NoisySearch:
    """One run. `StringTrainer` makes one for a `NoisyModel`."""

    def __init__(
        self, config: StringConfig, emit: Callback, first: NoisyModel, second: Any, data: Any
    ) -> None:
        self.config, self.emit = config, emit
        self.pairing = pairing = paired(first, second, data, config)
        self.model, self.data = pairing.first, pairing.data
        size = self.model.bead_bytes()
        self.most_beads = beads_that_fit(config, self.model)
        require_memory(
            size * _COPIES * (self.most_beads + 4),
            f"a string of {self.most_beads} beads",
            "lower string.memory or string.beads",
        )
        self.given = [self.model, pairing.second.aligned_to(self.model) if config.align else pairing.second]
        for end in self.given:
            end.refresh(self.data)
        self.observations = self.model.observations(self.data)
        level = self.model.flat_level(pairing.second, self.data)
        self.flat = level if config.flat is None else config.flat * self.observations
        self.tolerance = (
            _SLACK * min(level, self.flat)
            if config.tolerance is None
            else config.tolerance * self.observations
        )
        self.now = _Counters()
        self.path = StringPath.between(self.given[0], self.given[1], config.beads, config.metric)
        # Ends that are to stay as they are still train, as copies, to see what that hides.
        self.spares = [] if config.relax else [end.copy() for end in self.given]

    @property
    def beads(self) -> list[NoisyModel]:
        return cast(list[NoisyModel], self.path.models)

    @property
    def climbers(self) -> list[NoisyModel]:
        return self.beads if self.config.relax else [*self.beads[1:-1], *self.spares]

    def run(self, resume: Record | None) -> Connection:
        if self.given[0].shift(self.given[1]) < self.model.resolution:
            found = self._estimate(self.path, is_final=False)
            if found.is_under(self.flat):
                return self._finish(found, "same_optimum", "The two ends are one optimum.")
        if resume is not None:
            self._restore(resume)
        if self.config.budget and not self.now.iteration:
            for bead in self.beads[1:-1]:  # all by the same nudge, so that they leave a ridge on one side
                bead.perturb(torch.Generator().manual_seed(self.config.seed))
        while True:
            self._train()
            found = self._estimate(self.path)
            if outcome := self._verdict(found):
                return self._finish(found, *outcome)
            self.now.barriers.append(found.barrier)
            self.now.round_start = self.now.iteration
            self.path.split(self._sagging(found))
            self.path = self.path.fork(range(len(self.path)))  # copies have new optimisers
            self.spares = [spare.copy() for spare in self.spares]

    def _train(self) -> None:
        """The rest of this round."""
        config, now, is_fixed = self.config, self.now, self.config.schedule == "fixed"
        steps = config.budget if is_fixed else min(ROUND, config.budget - now.round_start)
        rate, climbers = self.model.learning_rate / (1 + len(now.barriers)), self.climbers
        while (step := now.iteration - now.round_start) < steps:
            self.model.climb(
                climbers, self.data, (config.seed, 0, 0, now.iteration), rate * pace(step, steps)
            )
            self.path.respace()
            now.iteration += 1
            now.bead_updates += len(climbers)
            if (step + 1) % max(steps // _MEASUREMENTS, ROUND // _MEASUREMENTS) == 0:
                self._measure()
            self._progress("string", now.iteration, config.budget if is_fixed else None)
        self.model.each(lambda bead: bead.refresh(self.data), climbers)

    def _measure(self) -> None:
        """One draw for each bead, for the logs alone."""

        def drawn(bead: NoisyModel) -> float:
            twin = bead.copy()
            twin.refresh(self.data)
            return twin.draws(self.data, (), [0])[0]

        elbos = np.array(self.model.each(drawn, self.beads))
        self.emit(BeadsMeasured(self.now.iteration, elbos, self.path.arc_lengths(), self.observations))

    def _estimate(self, path: StringPath, is_final: bool = True) -> Estimate:
        """Each round has new draws, so that stopping at a lucky one cannot carry its luck along."""
        return estimate_barrier(
            path,
            self.data,
            (self.config.seed, self.now.iteration),
            flat=self.flat,
            tolerance=self.tolerance,
            most_draws=(self.config.draws or self.model.most_draws) if is_final else self.model.fewest_draws,
            on_progress=lambda draws: self._progress("scoring", draws, None),
        )

    def _verdict(self, found: Estimate) -> tuple[str, str] | None:
        """The verdict and its reason, or None if another round is due."""
        config, now, profile = self.config, self.now, found.profile
        self.emit(PathCertified(now.iteration, profile, profile.elbo[[0, -1]].min(), self.observations))
        if found.is_under(self.flat):
            return self._flat_verdict(found)
        is_fixed = config.schedule == "fixed"
        is_dip = not is_fixed and found.barrier > min(self.flat, 2 * found.error)
        is_falling = is_dip and found.barrier < _STALLED * min(now.barriers, default=np.inf)
        if is_falling and now.iteration < config.budget:
            return None
        if not found.is_over(self.flat):
            return "inconclusive", (
                f"{found.draws:,} draws cannot tell the barrier from the flat level. {self._excluded(found)} "
                "Raise string.draws, or make the estimate less noisy."
            )
        if is_falling:
            return "inconclusive", (
                f"The string was cut short at {now.iteration:,} iterations. {self._excluded(found)} "
                "Raise string.iterations."
            )
        if is_fixed:
            return "barrier", f"No flat path was found with {len(self.path)} beads; more may find one."
        return "barrier", "More work no longer lowers the dip. A flatter path may still exist."

    def _flat_verdict(self, found: Estimate) -> tuple[str, str]:
        rise = min(self._heights(self.spares)) - min(self._heights(self.given)) if self.spares else 0.0
        if found.is_under(self.flat - rise):
            return "flat", "By two standard errors, the ELBO stays within the flat level all along the path."
        return "inconclusive", (
            f"The ends are not optima: the beads' training raises the lower one by {self._each(rise)}, "
            "so a path that never dips below them says nothing. Set string.relax=true."
        )

    def _excluded(self, found: Estimate) -> str:
        low, high = found.barrier - 2 * found.error, found.barrier + 2 * found.error
        under = f", and so is one under {self._each(low)}" if low > 0 else ""
        return f"On this path a barrier over {self._each(high)} is excluded{under}."

    def _sagging(self, found: Estimate) -> list[int]:
        """The segments that dip too low because they cut a corner, deepest first, as many as there is room for."""
        profile = found.profile
        beads, floors = profile.elbo[profile.on_beads], profile.segment_floors()
        sags = np.minimum(beads[:-1], beads[1:]) - floors
        is_low = (floors < beads[[0, -1]].min() - self.flat / 2) & (sags > found.barrier / 10)
        room = self.most_beads - len(self.path)
        return [segment for segment in np.argsort(-sags, kind="stable").tolist() if is_low[segment]][:room]

    def _heights(self, models: list[NoisyModel]) -> list[float]:
        return self.model.each(lambda model: model.value(self.data), models)

    def _finish(self, found: Estimate, verdict: str, reason: str) -> Connection:
        ends, elbo = [self.beads[0], self.beads[-1]], found.profile.elbo
        line = self._estimate(StringPath(ends, self.config.metric), is_final=False)
        gains = np.subtract(self._heights(ends), self._heights(self.given)).tolist()
        unaligned = () if self.config.align else ("The ends were not aligned, since string.align is false.",)
        connection = Connection(
            verdict=verdict,
            reason=reason,
            barrier=found.barrier,
            barrier_error=found.error,
            barrier_seen=found.barrier,
            line_barrier=line.barrier,
            flat_level=self.flat,
            end_elbos=(float(elbo[0]), float(elbo[-1])),
            end_shifts=(ends[0].shift(self.given[0]), ends[1].shift(self.given[1])),
            end_gains=(gains[0], gains[1]),
            observations=self.observations,
            certified=False,
            converged=verdict != "inconclusive",
            iterations=self.now.iteration,
            bead_updates=self.now.bead_updates,
            sampled=self.pairing.sampled,
            path=self.path.fork(range(len(self.path))),
            profile=found.profile,
            line=line.profile,
            notes=self.pairing.notes + unaligned,
            scope=self.pairing.scope,
            data=self.data,
            details=self.pairing.details | {"draws": found.draws, "line_barrier_error": line.error},
        )
        self.emit(StringFinished(connection, asdict(self.config)))
        return connection

    def _each(self, nats: float) -> str:
        unit = f" per {self.model.unit}" if self.observations != 1 else ""
        return f"{nats / self.observations:.3g} nats{unit}"

    def _progress(self, stage: str, done: int, total: int | None) -> None:
        self.emit(Progress(stage, done, total, self._state))

    def _state(self) -> Record:
        """Scores are not kept: the same draws give them again."""
        return {
            "job": self._job,
            "now": asdict(self.now),
            "path": self.path.state(),
            "spares": [dict(spare.state_dict()) for spare in self.spares],
            "optimisers": [vars(bead.optimiser) for bead in self.climbers],
        }

    def _restore(self, state: Record) -> None:
        require_same_job(state["job"], self._job)
        self.now, self.path = _Counters(**state["now"]), StringPath.from_state(state["path"], self.model)
        self.spares = [self.model.with_state(spare) for spare in state["spares"]]
        for bead, optimiser in zip(self.climbers, state["optimisers"], strict=True):
            bead.optimiser = Adam(**optimiser)

    @cached_property
    def _job(self) -> Record:
        return asdict(self.config) | {
            "ends": digest(self.given),
            "data": getattr(self.data, "fingerprint", None),
        }
