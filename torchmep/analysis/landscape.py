"""Relax many fits, merge the equal ones, and join the rest."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from torchmep.analysis.changes import Changes, Trade, path_changes
from torchmep.analysis.heldout import lowest_point, perplexities, scope_beside, scoring_task
from torchmep.config import StringConfig
from torchmep.core.storage import Record
from torchmep.core.threads import thread_count
from torchmep.corpus import Corpus
from torchmep.models.protocol import Pairing
from torchmep.models.stochastic.base import NoisyModel
from torchmep.models.topic.model import TopicModel
from torchmep.models.topic.topics import Topics
from torchmep.paths.graph import Link, Optima, best_chains, span
from torchmep.paths.profile import Profile
from torchmep.trainers.cache import Cache
from torchmep.trainers.events import Callback, Event, Progress
from torchmep.trainers.relaxation import needs_care, relax
from torchmep.trainers.room import Room
from torchmep.trainers.string import StringTrainer

_WAYPOINTS = 0.25, 0.5, 0.75  # arc lengths
_TRIES = 3  # links from one optimum, while none is flat


@dataclass(frozen=True, eq=False, kw_only=True)
class Landscape:
    optima: list[TopicModel]  # best ELBO first
    elbos: list[float]
    runs: list[list[int]]  # the runs that reached each
    home: int  # the optimum that the model to use reached
    links: list[Link]
    changes: list[Changes]  # one a link
    waypoints: list[Topics]  # the topics at a few places inside each link, in any numbering
    barriers: NDArray[np.float64]  # (optima, optima), in nats
    tree: list[Link]  # the links of the best chains
    tokens: float
    flat_level: float  # nats
    sampled: bool
    scope: str  # the documents that the paths saw, in words
    notes: tuple[str, ...]
    shifts: list[float]  # for each run: the share of the tokens that relaxing moved,
    gains: list[float]  # the ELBO that it gained,
    perplexity_changes: list[float]  # and the relative change in perplexity, if anything could be scored
    is_heldout: bool  # whether those scores are on held-out documents

    def findings(self) -> list[str]:
        """What the paths show, and what exactly they are about."""
        deepest, rough = self.barriers.max() / self.tokens, sum(not link.is_flat for link in self.tree)
        is_proved = all(link.figures["certified"] for link in self.links)
        reached = f"The model to use and the runs reached {len(self.optima)} different optima"
        dip = (
            f"the fit dips by {'at most' if is_proved else 'about'} {deepest:.2g} nats per token "
            f"(the average word becomes {-np.expm1(-deepest):.2%} less likely)"
        )
        if error := max((link.figures.get("barrier_error", 0) for link in self.links), default=0):
            dip += f", a Monte Carlo estimate with a standard error of up to {error / self.tokens:.2g}"
        if len(self.optima) == 1:
            found = "The model to use and all runs reached one and the same optimum."
        elif not rough and self.barriers.max() <= self.flat_level:
            found = f"{reached}, and nearly flat paths join them all: on the way {dip}."
        else:
            found = f"{reached}. On {rough} of the {len(self.tree)} links between them no flat path was found; {dip}."
        where = "held-out" if self.is_heldout else "training"
        cost = (
            f", and changed {where} perplexity by {_span(self.perplexity_changes, '+.1%')}"
            if self.perplexity_changes
            else ""
        )
        losses = [
            link.figures["lowest_perplexity"] / max(link.figures["end_perplexities"]) - 1
            for link in self.links
            if link.figures.get("lowest_perplexity")
        ]
        check = "On held-out documents, perplexity at a path's lowest point is at most {:+.2%} from its worse end's."
        return [
            found,
            f"The optima are those models once relaxed, which moved {_span(self.shifts, '.1%')} of the tokens, gained "
            f"{_span([gain / self.tokens for gain in self.gains], '.2g')} nats per token in ELBO{cost}. "
            f"The paths cover {self.scope}.",
            *([check.format(max(losses))] if losses else []),
        ]

    def numbered_as(self, reference: TopicModel) -> Self:
        orders = [optimum.matching(reference) for optimum in self.optima]
        return replace(
            self,
            optima=[optimum.numbered_as(reference) for optimum in self.optima],
            changes=[
                changes.renumbered(orders[link.optima[0]])
                for link, changes in zip(self.links, self.changes, strict=True)
            ],
        )

    def main_trades(self) -> list[Trade]:
        """For each two topics, the largest trade between them on any link. The largest come first."""
        trades = sorted(
            (trade for changes in self.changes for trade in changes.trades), key=lambda trade: -trade.share
        )
        largest: dict[frozenset[int], Trade] = {}
        for trade in trades:
            largest.setdefault(frozenset((trade.source, trade.target)), trade)
        return list(largest.values())


def _span(values: Sequence[float], form: str) -> str:
    return " to ".join(dict.fromkeys(format(value, form) for value in (min(values), max(values))))


def map_landscape(
    runs: Sequence[TopicModel],
    corpus: Corpus,
    heldout: Corpus | None,
    string: StringConfig,
    cache: Cache,
    emit: Callback,
) -> Landscape:
    """The runs must be on one objective. The last one is the model to use."""
    with closing(Room.for_model(string, runs[0], corpus, len(runs))) as room:
        pairing = room.paired(runs[0], runs[0], corpus)
        room.forecast(pairing.first, pairing.data, emit, len(runs) - 1)
        return _mapped(runs, pairing, room, heldout, cache, emit)


def _optima(
    runs: Sequence[TopicModel],
    pairing: Pairing[TopicModel],
    room: Room,
    task: Any,
    cache: Cache,
    emit: Callback,
) -> tuple[Optima, list[Record]]:
    """The distinct optima that the runs reach, and what relaxing did to each run."""
    template, data, string = pairing.first, pairing.data, room.config
    level = template.flat_level(template, data)

    def relaxed(number: int, is_quick: bool) -> Record:
        # Aligned first, so that equal fits are shaken by the same noise and stay equal.
        run = room.taken_in(runs[number]).on(data).aligned_to(template)
        model, elbo = relax(run, data, level, string.relax_updates, string.seed, is_quick).best()
        return {
            "state": dict(model.state_dict()),
            "elbo": elbo,
            "shift": model.shift(run),
            "gain": elbo - run.value(data),
            "change": task and task.perplexity(model) / task.perplexity(run) - 1,
        }

    def reached(name: str, is_quick: bool) -> tuple[Optima, list[Record]]:
        found, records = Optima(), []
        for first in range(0, len(runs), size := 2 * thread_count()):
            wave = range(first, min(first + size, len(runs)))
            emit(Progress("relaxing the fits", first, len(runs), dict))
            done = template.each(lambda n: cache.get(f"{name}_{n}", partial(relaxed, n, is_quick)), wave)
            for number, record in zip(wave, done, strict=True):
                found.add(template.with_state(record.pop("state")), record["elbo"], number)
                records.append(record)
        return found, records

    found, records = reached("relaxed", is_quick=True)
    if any(needs_care(first, second) for first, second in combinations(found.models, 2)):
        return reached("relaxed_with_care", is_quick=False)
    return found, records


def _mapped(
    runs: Sequence[TopicModel],
    pairing: Pairing[TopicModel],
    room: Room,
    heldout: Corpus | None,
    cache: Cache,
    emit: Callback,
) -> Landscape:
    template, data, string = pairing.first, pairing.data, room.config
    task, is_heldout = scoring_task(template, heldout, data)
    found, records = _optima(runs, pairing, room, task, cache, emit)

    # The ends stay as they are, so that two links through one optimum meet exactly. Noisy ones must train on.
    linking = replace(string, relax=isinstance(template, NoisyModel), saddle=False, better=False)
    changes: list[Changes] = []
    waypoints: list[Topics] = []

    def connected(better: int, worse: int) -> Record:
        def numbered(event: Event) -> None:
            label = f"link {worse} of {len(found.models) - 1}"
            emit(replace(event, stage=f"{label}: {event.stage}") if isinstance(event, Progress) else event)

        connection = StringTrainer(linking, [numbered]).run(
            found.models[better], found.models[worse], data, room=room
        )
        link = Link.of(better, worse, connection)
        if task and is_heldout and pairing.sampled:  # it may be flat on the sample only
            *ends, lowest = perplexities(
                [found.models[better], found.models[worse], lowest_point(connection)], task
            )
            link.figures.update(end_perplexities=ends, lowest_perplexity=lowest)
        positions = np.interp(_WAYPOINTS, link.profile.arc_length, link.profile.position).tolist()
        inside = (cast(TopicModel, connection.path.at(position)) for position in positions)
        return asdict(link) | {
            "waypoints": [model.as_topics().counts for model in inside],
            "changes": asdict(path_changes(connection)),
        }

    def connect(better: int, worse: int) -> Link:
        record = cache.get(f"link_{better}_{worse}", partial(connected, better, worse))
        waypoints.extend(
            replace(template.as_topics(), counts=room.scratch.holding(counts))
            for counts in record.get("waypoints", ())
        )
        trades = [Trade(**trade) for trade in record["changes"]["trades"]]
        changes.append(Changes(**record["changes"] | {"trades": trades}))
        return Link(
            (better, worse), record["figures"], Profile(**record["profile"]), Profile(**record["line"])
        )

    links = span(found.models, connect, _TRIES)
    flat = template.flat_level(template, data) if string.flat is None else string.flat * data.tokens
    optima, (barriers, tree) = cast(list[TopicModel], found.models), best_chains(found.elbos, links)
    return Landscape(
        optima=optima,
        elbos=found.elbos,
        runs=[[run for run in starts if run < len(runs) - 1] for starts in found.starts],
        home=next(number for number, starts in enumerate(found.starts) if len(runs) - 1 in starts),
        links=links,
        changes=changes,
        waypoints=waypoints,
        barriers=barriers,
        tree=tree,
        tokens=data.tokens,
        flat_level=flat,
        sampled=pairing.sampled,
        scope=scope_beside(pairing.scope, heldout),
        notes=tuple(
            dict.fromkeys([*pairing.notes, *(note for link in links for note in link.figures["notes"])])
        ),
        shifts=[record["shift"] for record in records],
        gains=[record["gain"] for record in records],
        perplexity_changes=[record["change"] for record in records if task],
        is_heldout=is_heldout,
    )
