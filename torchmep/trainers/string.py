"""Connect two optima: relax, align, run the string, refine, certify, and give a verdict."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from torchmep.config import StringConfig
from torchmep.config.string import PLACES
from torchmep.core.errors import require_same_job
from torchmep.core.storage import Record
from torchmep.models.protocol import Model, require_model
from torchmep.models.stochastic.base import NoisyModel
from torchmep.paths.connection import Connection
from torchmep.paths.nodes import node_fault
from torchmep.paths.profile import Profile
from torchmep.paths.refinement import plan_round, stalled_rounds
from torchmep.paths.saddle import Bracket
from torchmep.paths.sketch import with_guessed_floors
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
from torchmep.trainers.gauge import Gauge
from torchmep.trainers.noisy_string import NoisySearch
from torchmep.trainers.relaxation import BLOCK, QuickRelaxation, climb_of, needs_care
from torchmep.trainers.room import Room
from torchmep.trainers.search_state import SearchState

_MEASURE_EVERY = 5  # iterations; beads never stop jittering, so two measurements are averaged
_PATIENCE = 7  # rounds without progress that make a barrier
_CLOSE = 2  # times the flat level; under it, rounds grow longer while they make no progress
_COMFORTABLE = 0.8  # of the flat level; a sketch that is only just flat gets one more round
_CALM = 4  # rounds without progress that end the momentum
_LARGE_BEAD = 1 << 22  # bytes; such beads are simplified, so that their file is small
_LARGEST_PASS = 1 << 26  # bytes in a bead; the search for the pass takes ten times as long as the path


class _Pace(NamedTuple):
    round: int  # iterations after each refinement
    momentum: float
    plain: int  # iterations without momentum, which end a round


_CAREFUL = _Pace(round=12, momentum=0.8, plain=2)
_BRISK = _Pace(round=9, momentum=0.95, plain=1)  # for a model with estimates, whose steps never overshoot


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

    def run(
        self,
        first: Model,
        second: Model,
        data: Any = None,
        resume: Record | None = None,
        room: Room | None = None,
    ) -> Connection:
        """Connect two models, which stay untouched.

        `resume` is the state from a `Progress` event, and `room` is for paths that share one budget.
        """
        for end in first, second:
            require_model(end)
        with untouched([first, second]):
            if isinstance(first, NoisyModel):
                return NoisySearch(self.config, self.emit, first, second, data).run(resume)
            if room is not None:
                return _Search(self.config, self.emit, room, (first, second), data).run(resume)
            room = Room.for_model(self.config, first, data)
            with closing(room):
                search = _Search(self.config, self.emit, room, (first, second), data)
                room.forecast(search.given[0], search.data, self.emit)
                return search.run(resume)


class _Search:
    """One run, as stages that each do a little work and name the next. Between two calls it can be saved."""

    def __init__(
        self, config: StringConfig, emit: Callback, room: Room, ends: tuple[Model, Model], data: Any
    ) -> None:
        self.config, self.emit = config, emit
        self.pairing = pairing = room.paired(*ends, data)
        self.data, self.each = pairing.data, pairing.first.each
        self.most_beads = room.most_beads(pairing.first)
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
        with untouched(ends):
            require_moving_steps(self.given[0], self.given[1], self.data, self.level)

        self.state = SearchState()

    def run(self, resume: Record | None) -> Connection:
        if resume is not None:
            require_same_job(
                {key: value for key, value in resume["job"].items() if key not in PLACES}, self._job
            )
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

    def _climb(self, models: Iterable[Model], stage: str, most_updates: int, is_quick: bool = True) -> bool:
        """One more block for each model that is still climbing. True when none is."""
        if not self.state.climbs:
            self.state.climbs = self.each(
                lambda model: climb_of(model, self.data, self.level, self.config.seed, is_quick), models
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
        shifts = self.each(lambda pair: pair[0].shift(pair[1]), zip(ends, self.given, strict=True))
        ends[1] = ends[1].aligned_to(ends[0]) if config.align else ends[1]
        if config.relax and isinstance(self.state.climbs[0], QuickRelaxation) and needs_care(*ends):
            self.state.climbs = []
            self._climb(climbed, "relaxing the ends", config.relax_updates, is_quick=False)
            return
        values = self.each(lambda end: end.value(self.data), [*ends, *self.given])
        now.end_shifts, now.end_elbos = shifts, values[:2]
        now.end_gains = np.subtract(values[:2], values[2:]).tolist()
        now.node_fault = node_fault(
            [ends[0], ends[0].towards(ends[1], 0.5), ends[1]], self.data, self.tolerance
        )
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
            if self.gauge.is_sketched and path.models[0].bead_bytes() > _LARGE_BEAD:
                self.each(lambda index: path.models[index].simplify(), now.moving)
            now.stage, self.state.trail = "judge", []
            return
        # A round ends with plain steps, and so does a search that has stalled.
        is_coasting = schedule == "refine" and now.iteration < now.stop_at - self._pace.plain
        is_coasting = is_coasting and stalled_rounds(now.barriers) < _CALM
        beads = path.models
        if is_coasting and not self.state.trail:
            self.state.trail = self.each(lambda index: beads[index].copy(), now.moving)

        def coast(index: int) -> None:
            beads[index].coast(self.state.trail[now.moving.index(index)], self._pace.momentum)

        if schedule == "refine" and self.gauge.is_sketched and now.iteration == now.stop_at - 1:
            path.ascend(self.data, now.moving)  # respacing would only lower the beads again
        else:
            path.step(self.data, now.moving, coast if is_coasting else None)
        now.iteration += 1
        now.bead_updates += len(now.moving)
        if not now.barriers and now.iteration % _MEASURE_EVERY == 0:
            if schedule == "refine" and self.gauge.is_sketched:
                elbos = np.array(
                    [now.end_elbos[0], *self.gauge.estimates(path, now.moving), now.end_elbos[1]]
                )
            else:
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
                now.converged, now.stop_at = True, min(now.stop_at, now.iteration + self._pace.plain)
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
        profile = self.state.profiles["latest"] = self.gauge.rough(path, known)
        self.emit(PathCertified(now.iteration, profile, lower_end, self.observations))
        barrier, was_flat = profile.barrier(lower_end), min(now.barriers, default=np.inf) <= self.flat
        if barrier < min(now.barriers, default=np.inf):
            self.state.profiles["best"], self.state.paths["best"] = profile, path
        now.barriers.append(barrier)

        is_refining, room = config.schedule == "refine", self.most_beads - len(path)
        is_close = self.gauge.is_sketched and barrier < _CLOSE * self.flat
        length = self._pace.round * (1 + is_close * stalled_rounds(now.barriers))
        now.stage, now.verdict = "certify", "barrier"
        if not now.converged or (is_refining and now.iteration + length > config.budget):
            now.verdict = "inconclusive"
            now.reason = f"The string was cut short at {now.iteration:,} iterations; raise string.iterations."
        elif not is_refining:
            now.reason = f"No flat path was found with {len(path)} beads; more may find one."
        elif stalled_rounds(now.barriers) >= _PATIENCE:
            now.reason = "More work no longer lowers the dip. A flatter path may still exist."
            if not room and plan_round(profile, lower_end, self.flat, 1).split:
                now.verdict = "inconclusive"
                limit = "memory" if self.most_beads < config.most_beads else "max_beads"
                now.reason = f"The path still sags between its {len(path)} beads; raise string.{limit}."
            elif config.saddle and min(now.barriers) > self.flat:
                if path.models[0].bead_bytes() > _LARGEST_PASS:
                    now.note = (
                        "At this size the pass is not looked for. To find one on a sample, set string.sample."
                    )
                else:
                    now.stage = "saddle"
        elif not was_flat and barrier > self.flat * (_COMFORTABLE if self.gauge.is_sketched else 1):
            split, now.moving, now.kept = plan_round(profile, lower_end, self.flat, room)
            path = path.fork(())
            path.split(split)
            self.state.paths["current"] = path.fork(now.moving)
            now.stage, now.stop_at = "iterate", now.iteration + length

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
        moved = self.gauge.rough(through, known)
        if moved.elbo.min() >= profile.elbo.min() - self.tolerance:
            self.state.paths["best"], self.state.profiles["best"] = through, moved
        now.curvatures, now.stage = saddle.hessian(self.data).largest(), "certify"

    @cached_property
    def gauge(self) -> Gauge:
        return Gauge(state=self.state, data=self.data, flat=self.flat, tolerance=self.tolerance)

    @property
    def _pace(self) -> _Pace:
        return _BRISK if self.gauge.is_sketched else _CAREFUL

    def _decide(self) -> None:
        config, now = self.config, self.state.now
        self.state.paths = {"current": self.state.paths.get("best", self.state.paths["current"])}
        if now.verdict != "same_optimum":
            profile = self._certify("certifying", self.state.profiles["best"])
            if self.gauge.is_sketched and not now.reason and profile.barrier(min(now.end_elbos)) > self.flat:
                self._refine_again(profile)
                return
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

    def _refine_again(self, proof: Profile) -> None:
        """The sketch looked flat, but the proof has found a dip that it missed."""
        state, now = self.state, self.state.now
        profile = state.profiles["best"] = state.profiles["latest"] = with_guessed_floors(
            proof, self.tolerance
        )
        state.paths["best"] = state.paths["current"]
        now.barriers = [max(barrier, profile.barrier(min(now.end_elbos))) for barrier in now.barriers[:-1]]
        now.stage, now.kept = "judge", [(index, index) for index in range(len(state.paths["best"]) - 1)]

    def _look_for_better(self) -> None:
        profile, beads = self.state.profiles["best"], self.state.paths["current"].models
        arc, elbo = profile.arc_length[profile.on_beads[1:-1]], profile.elbo[profile.on_beads[1:-1]]
        # Beads near an end only fall back to it, unless they are above both. So take the middle one, and the
        # highest or else the one most above the chord.
        ends = self.state.now.end_elbos
        promise = elbo if elbo.max() > max(ends) + self.level else elbo - np.interp(arc, [0, 1], ends)
        chosen = sorted({int(np.abs(arc - 0.5).argmin()), int(promise.argmax())})
        if self._climb(
            (beads[1 + index] for index in chosen), "relaxing inner beads", self.config.relax_updates
        ):
            self.state.now.stage = "done"

    def _certify(self, stage: str, rough: Profile | None) -> Profile:
        profile, lower_end = (
            self.gauge.certified(rough, partial(self._progress, stage)),
            min(self.state.now.end_elbos),
        )
        self.emit(PathCertified(self.state.now.iteration, profile, lower_end, self.observations))
        return profile

    def _each(self, nats: float) -> str:
        return f"{nats / self.observations:.2g} nats per {self.pairing.first.unit}"

    def _progress(self, stage: str, done: int, total: int | None = None) -> None:
        self.emit(Progress(stage, done, total, lambda: self.state.record() | {"job": self._job}))

    @cached_property
    def _job(self) -> Record:
        return self.config.key() | {
            "ends": digest(self.given),
            "data": getattr(self.data, "fingerprint", None),
        }
