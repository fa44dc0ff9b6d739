"""Connect two optima: relax, align, run the string, refine, certify, and give a verdict."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import cached_property, partial
from typing import Any

import numpy as np

from torchmep.config import StringConfig
from torchmep.core.errors import require_same_job
from torchmep.core.limits import require_memory
from torchmep.core.storage import Record
from torchmep.models.protocol import Model, require_model
from torchmep.models.stochastic.base import NoisyModel
from torchmep.paths.bound import certify, rough_profile
from torchmep.paths.connection import Connection
from torchmep.paths.nodes import line_fault, node_fault
from torchmep.paths.profile import Profile
from torchmep.paths.refinement import LOW, plan_round, stalled_rounds
from torchmep.paths.saddle import Bracket
from torchmep.paths.soundness import require_moving_steps, require_one_objective, untouched
from torchmep.paths.string_path import StringPath
from torchmep.trainers.checkpoint import digest
from torchmep.trainers.events import (
    BeadsMeasured,
    Callback,
    PathCertified,
    Progress,
    StringFinished,
    broadcast,
)
from torchmep.trainers.noisy_string import NoisySearch
from torchmep.trainers.relaxation import BLOCK, Relaxation
from torchmep.trainers.search_state import SearchState

_MEASURE_EVERY = 5  # iterations; beads never stop jittering, so two measurements are averaged
_ROUND = 12  # iterations after each refinement
_PATIENCE = 7  # rounds without progress that make a barrier
_MOMENTUM = 0.8
_PLAIN = 2  # iterations without momentum, which end a round
_CALM = 4  # rounds without progress that end the momentum


class StringTrainer:
    """Connects two models. `torchmep.connect` builds one.

    Args:
        config: The beads, the schedule and the level for flat.
        callbacks: Functions of one event from `torchmep.trainers.events`.

    Example:
        >>> torchmep.StringTrainer(torchmep.StringConfig(beads=5)).run(model, model, corpus).verdict
        'same_optimum'
    """

    def __init__(self, config: StringConfig | None = None, callbacks: Iterable[Callback] = ()) -> None:
        self.config = config or StringConfig()
        self.emit = broadcast(callbacks)

    def run(self, first: Model, second: Model, data: Any = None, resume: Record | None = None) -> Connection:
        """Connect two models, which stay untouched. `resume` is the state from a `Progress` event."""
        for end in first, second:
            require_model(end)
        with untouched([first, second]):
            if isinstance(first, NoisyModel):
                return NoisySearch(self.config.for_data(data), self.emit, first, second, data).run(resume)
            return _Search(self.config.for_data(data), self.emit, first, second, data).run(resume)


class _Search:
    """One run, as stages that each do a little work and name the next. Between two calls it can be saved."""

    def __init__(self, config: StringConfig, emit: Callback, first: Model, second: Model, data: Any) -> None:
        self.config, self.emit = config, emit
        self.pairing = pairing = first.paired_with(second, data, config.bead_bytes, config.seed)
        self.data, self.each = pairing.data, pairing.first.each
        size = sum(parameter.nbytes for parameter in pairing.first.point())
        self.most_beads = config.most_beads(max(size, 1))
        require_memory(
            size * (2 * self.most_beads + 20),
            f"a string of {self.most_beads} beads",
            "lower string.memory or string.beads",
        )
        require_one_objective(pairing.first, pairing.second, self.data)
        # Aligned before relaxing too, so that a relabelled copy is shaken by the same noise.
        self.given = [
            pairing.first,
            pairing.second.aligned_to(pairing.first) if config.align else pairing.second,
        ]
        self.observations = pairing.first.observations(self.data)
        self.level = pairing.first.flat_level(pairing.second, self.data)
        self.flat = self.level if config.flat is None else config.flat * self.observations
        self.tolerance = self.level / 10 if config.tolerance is None else config.tolerance * self.observations
        with untouched([first, second]):
            require_moving_steps(self.given[0], self.given[1], self.data, self.level)

        self.state = SearchState()

    def run(self, resume: Record | None) -> Connection:
        if resume is not None:
            require_same_job(resume["job"], self._job)
            self.state = SearchState.from_record(resume, self.given[0])
        stages = {
            "relax": self._relax,
            "line": self._line,
            "iterate": self._iterate,
            "judge": self._judge,
            "saddle": self._climb_to_saddle,
            "certify": self._decide,
            "better": self._look_for_better,
        }
        while self.state.now.stage in stages:
            stages[self.state.now.stage]()
        connection = self.state.connection(self.pairing, self.level, self.flat)
        self.emit(StringFinished(connection, asdict(self.config)))
        return connection

    def _climb(self, models: Iterable[Model], stage: str, most_updates: int) -> bool:
        """One more block for each model that is still climbing. True when none is."""
        if not self.state.climbs:
            self.state.climbs = self.each(
                lambda m: Relaxation.of(m, self.data, self.level, self.config.seed), models
            )
        active = [
            climb for climb in self.state.climbs if not climb.converged and climb.updates < most_updates
        ]
        self.each(lambda climb: climb.advance(self.data, most_updates), active)
        self._progress(stage, max(climb.updates for climb in self.state.climbs))
        return not active

    def _relax(self) -> None:
        config, now = self.config, self.state.now
        # Ends that are to stay as they are still climb one block, on copies, to see whether they are optima.
        if not self._climb(self.given, "relaxing the ends", config.relax_updates if config.relax else BLOCK):
            return
        climbed, heights = zip(*(climb.best() for climb in self.state.climbs), strict=True)
        ends = list(climbed if config.relax else self.given)
        now.end_shifts = [end.shift(given) for end, given in zip(ends, self.given, strict=True)]
        ends[1] = ends[1].aligned_to(ends[0]) if config.align else ends[1]
        now.end_elbos = [end.value(self.data) for end in ends]
        now.end_gains = np.subtract(
            now.end_elbos, self.each(lambda end: end.value(self.data), self.given)
        ).tolist()
        now.node_fault = line_fault(ends[0], ends[1], self.data, self.tolerance)
        gain = max(np.subtract(heights, now.end_elbos))
        if config.relax and not all(climb.converged for climb in self.state.climbs):
            now.doubt = (
                f"An end was still rising after {config.relax_updates:,} updates; raise string.relax_updates. "
                "The objective is maximised, so a loss of your own needs a minus sign."
            )
        elif gain > self.level:
            now.doubt = (
                f"The ends are not optima on this data: {BLOCK} updates raise one by {self._each(gain)}, "
                "so a path that never dips below them says nothing. Set string.relax=true."
            )
        self.state.paths["current"] = StringPath.between(ends[0], ends[1], config.beads, config.metric)
        self.state.climbs, now.stage = [], "line"

    def _line(self) -> None:
        now, path = self.state.now, self.state.paths["current"]
        self.state.profiles["line"] = self.state.profiles["best"] = self._certify("certifying the line", None)
        if path.models[0].shift(path.models[-1]) < path.models[0].resolution:
            now.stage, now.verdict, now.converged = "certify", "same_optimum", True
            now.reason = "The two ends are one optimum."
        else:
            now.stage, now.stop_at, now.moving = "iterate", self.config.budget, list(range(1, len(path) - 1))

    def _iterate(self) -> None:
        now, path, schedule = self.state.now, self.state.paths["current"], self.config.schedule
        if now.iteration >= now.stop_at:
            now.stage, self.state.trail = "judge", []
            return
        # A round ends with plain steps, and so does a search that has stalled.
        if (
            schedule == "refine"
            and now.iteration < now.stop_at - _PLAIN
            and stalled_rounds(now.barriers) < _CALM
        ):
            beads = [path.models[index] for index in now.moving]
            self.state.trail = self.state.trail or [bead.copy() for bead in beads]
            self.each(
                lambda pair: pair[0].coast(pair[1], _MOMENTUM), zip(beads, self.state.trail, strict=True)
            )
        path.step(self.data, now.moving)
        now.iteration += 1
        now.bead_updates += len(now.moving)
        if not now.barriers and now.iteration % _MEASURE_EVERY == 0:
            elbos = path.elbos(self.data)
            self.emit(BeadsMeasured(now.iteration, elbos, path.arc_lengths(), self.observations))
            now.heights.append(float(elbos[1:-1].mean()))
            if len(now.heights) >= 4 and len(now.heights) % 2 == 0:
                now.converged = bool(
                    np.mean(now.heights[-2:]) - np.mean(now.heights[-4:-2]) < self.level / 10
                )
                if now.converged and schedule != "fixed":
                    now.stop_at = now.iteration
            # Once the beads are high enough on average, moving them all is a waste.
            if schedule == "refine" and now.heights[-1] > min(now.end_elbos) - self.flat:
                now.converged, now.stop_at = True, min(now.stop_at, now.iteration + _PLAIN)
        self._progress("string", now.iteration, self.config.budget if schedule == "fixed" else None)

    def _judge(self) -> None:
        """Measure the path roughly. Then plan another round, or stop and say why not flat, in case it is not."""
        config, now, path, lower_end = (
            self.config,
            self.state.now,
            self.state.paths["current"],
            min(self.state.now.end_elbos),
        )

        before = self.state.profiles["latest"].segments() if now.kept else []
        known = {new: before[old] for new, old in now.kept}
        profile = self.state.profiles["latest"] = rough_profile(
            path, self.data, self._rough_target, known, self.state.is_proved
        )
        self.emit(PathCertified(now.iteration, profile, lower_end, self.observations))
        barrier = profile.barrier(lower_end)
        if barrier < min(now.barriers, default=np.inf):
            self.state.profiles["best"], self.state.paths["best"] = profile, path
        now.barriers.append(barrier)

        is_refining, room = config.schedule == "refine", self.most_beads - len(path)
        now.stage, now.verdict = "certify", "barrier"
        if not now.converged or (is_refining and now.iteration + _ROUND > config.budget):
            now.verdict = "inconclusive"
            now.reason = f"The string was cut short at {now.iteration:,} iterations; raise string.iterations."
        elif not is_refining:
            now.reason = f"No flat path was found with {len(path)} beads; more may find one."
        elif stalled_rounds(now.barriers) >= _PATIENCE:
            now.reason = "More work no longer lowers the dip. A flatter path may still exist."
            if not room and plan_round(profile, lower_end, self.flat, 1).split:
                now.verdict = "inconclusive"
                limit = "memory" if self.most_beads < config.max_beads else "max_beads"
                now.reason = f"The path still sags between its {len(path)} beads; raise string.{limit}."
            elif config.saddle and min(now.barriers) > self.flat:
                now.stage = "saddle"
        elif barrier > self.flat:
            split, now.moving, now.kept = plan_round(profile, lower_end, self.flat, room)
            path = path.fork(())
            path.split(split)
            self.state.paths["current"] = path.fork(now.moving)
            now.stage, now.stop_at = "iterate", now.iteration + _ROUND

    def _climb_to_saddle(self) -> None:
        now, path, profile = self.state.now, self.state.paths["best"], self.state.profiles["best"]
        lowest = float(profile.position[profile.elbo.argmin()])
        self.state.bracket = self.state.bracket or Bracket.around(path, lowest)
        if self.state.bracket.advance(self.data, self.level):
            self._progress("finding the pass", self.state.bracket.iterations)
            return
        # The lowest bead moves to the pass, unless that opens a deeper dip beside it.
        saddle, bead = self.state.bracket.centre(), min(max(round(lowest), 1), len(path) - 2)
        through = StringPath(
            [*path.models[:bead], saddle, *path.models[bead + 1 :]], path.metric, path.shares
        )
        known = {
            index: segment
            for index, segment in enumerate(profile.segments())
            if index not in (bead - 1, bead)
        }
        moved = rough_profile(through, self.data, self._rough_target, known, self.state.is_proved)
        if moved.elbo.min() >= profile.elbo.min() - self.tolerance:
            self.state.paths["best"], self.state.profiles["best"] = through, moved
        now.curvatures, now.stage = saddle.hessian(self.data).largest(), "certify"

    def _rough_target(self, lowest: float) -> float:
        lower_end = min(self.state.now.end_elbos)
        return min(lower_end - LOW * self.flat, lowest - max(self.tolerance, (lower_end - lowest) / 10))

    def _decide(self) -> None:
        config, now = self.config, self.state.now
        self.state.paths = {"current": self.state.paths.get("best", self.state.paths["current"])}
        if now.verdict != "same_optimum":
            profile = self._certify("certifying", self.state.profiles["best"])
            lowest = self.state.paths["current"].at(float(profile.position[profile.elbo.argmin()]))
            if self.state.is_proved and (fault := node_fault([lowest], self.data)):
                now.node_fault = fault
                profile = self._certify("sampling", None)
            self.state.profiles["best"] = profile
            if self.state.profiles["best"].barrier(min(now.end_elbos)) <= self.flat:
                now.verdict, now.reason = "flat", "The ELBO stays within the flat level all along the path."
        if now.doubt:
            now.verdict, now.reason = "inconclusive", now.doubt
        now.converged &= now.verdict != "inconclusive"
        worth_looking = config.better and not self.pairing.sampled
        now.stage = "better" if worth_looking and now.verdict != "same_optimum" and not now.doubt else "done"

    def _look_for_better(self) -> None:
        profile, beads = self.state.profiles["best"], self.state.paths["current"].models
        arc, elbo = profile.arc_length[profile.on_beads[1:-1]], profile.elbo[profile.on_beads[1:-1]]
        # Beads near an end only fall back to it, so take the middle one and the one most above the chord.
        above_chord = elbo - np.interp(arc, [0, 1], self.state.now.end_elbos)
        chosen = sorted({int(np.abs(arc - 0.5).argmin()), int(above_chord.argmax())})
        if self._climb(
            (beads[1 + index] for index in chosen), "relaxing inner beads", self.config.relax_updates
        ):
            self.state.now.stage = "done"

    def _certify(self, stage: str, rough: Profile | None) -> Profile:
        path, lower_end = self.state.paths["current"], min(self.state.now.end_elbos)
        profile = certify(
            path,
            self.data,
            self.tolerance,
            lower_end,
            rough,
            partial(self._progress, stage),
            self.state.is_proved,
        )
        self.emit(PathCertified(self.state.now.iteration, profile, lower_end, self.observations))
        return profile

    def _each(self, nats: float) -> str:
        return f"{nats / self.observations:.2g} nats per {self.pairing.first.unit}"

    def _progress(self, stage: str, done: int, total: int | None = None) -> None:
        self.emit(Progress(stage, done, total, lambda: self.state.record() | {"job": self._job}))

    @cached_property
    def _job(self) -> Record:
        return asdict(self.config) | {
            "ends": digest(self.given),
            "data": getattr(self.data, "fingerprint", None),
        }
