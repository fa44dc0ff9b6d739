"""Relax many fits, merge the equal ones, and join the rest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import NDArray

from torchmep.analysis.changes import Changes, Trade, path_changes
from torchmep.analysis.heldout import path_perplexities
from torchmep.config import StringConfig
from torchmep.corpus import Corpus
from torchmep.kernels.threads import thread_count
from torchmep.models.lda.model import LDAVariational
from torchmep.paths.graph import Link, Optima, best_chains, span
from torchmep.paths.profile import Profile
from torchmep.storage import Record
from torchmep.trainers.events import Callback, Event, Progress
from torchmep.trainers.relaxation import relax
from torchmep.trainers.string import StringTrainer

Memo = Callable[[str, Callable[[], Record]], Record]  # gives a named result, computing it at most once
_TRIES = 3  # links from one optimum, while none is flat


@dataclass(frozen=True, eq=False)
class Landscape:
    optima: list[LDAVariational]  # best ELBO first
    elbos: list[float]
    runs: list[list[int]]  # the runs that reached each
    links: list[Link]
    changes: list[Changes]  # one a link
    better: list[LDAVariational | None]  # one a link: an optimum above both ends
    barriers: NDArray[np.float64]  # (optima, optima), in nats
    tree: list[Link]  # the links of the best chains
    tokens: float
    flat_level: float  # nats
    sampled: bool
    notes: tuple[str, ...]

    def candidates(self) -> Iterator[tuple[str, LDAVariational]]:
        """Models that might be better than the fits, with their origins. None of them, on a sample."""
        if not self.sampled:
            for runs, optimum in zip(self.runs, self.optima, strict=True):
                yield f"run {runs[0]}, relaxed", optimum
            for link, model in zip(self.links, self.better, strict=True):
                if model is not None:
                    yield "an optimum found on the path between optima {} and {}".format(*link.optima), model


def map_landscape(
    runs: Sequence[LDAVariational],
    corpus: Corpus,
    heldout: Corpus | None,
    string: StringConfig,
    memo: Memo,
    emit: Callback,
) -> Landscape:
    """The runs must be on one objective."""
    string = string.for_data(corpus)
    pairing = runs[0].paired_with(runs[0], corpus, string.bead_bytes, string.seed)
    template, data = pairing.first, pairing.data
    level = template.flat_level(template, data)

    def relaxed(number: int) -> Record:
        run = runs[number] if runs[number].fingerprint == data.fingerprint else runs[number].for_corpus(data)
        # Aligned first, so that equal fits are shaken by the same noise and stay equal.
        model, elbo = relax(run.aligned_to(template), data, level, string.relax_updates, string.seed).best()
        return {"state": dict(model.state_dict()), "elbo": elbo}

    found = Optima()
    for first in range(0, len(runs), size := 2 * thread_count()):
        wave = range(first, min(first + size, len(runs)))
        emit(Progress("relaxing the fits", first, len(runs), dict))
        for number, record in zip(
            wave, template.each(lambda n: memo(f"optimum_{n}", partial(relaxed, n)), wave), strict=True
        ):
            found.add(template.with_state(record["state"]), record["elbo"], number)

    # The ends stay as they are, so that two links through one optimum meet exactly.
    linking = replace(string, relax=False, saddle=False, better=string.better and not pairing.sampled)
    changes: list[Changes] = []
    better_optima: list[LDAVariational | None] = []

    def connected(better: int, worse: int) -> Record:
        def numbered(event: Event) -> None:
            label = f"link {worse} of {len(found.models) - 1}"
            emit(replace(event, stage=f"{label}: {event.stage}") if isinstance(event, Progress) else event)

        connection = StringTrainer(linking, [numbered]).run(found.models[better], found.models[worse], data)
        state = connection.better and dict(connection.better.state_dict())
        link = Link.of(better, worse, connection)
        link.figures.update(path_perplexities(connection, heldout) if pairing.sampled else {})
        return asdict(link) | {
            "changes": asdict(path_changes(connection)),
            "better": state,
        }

    def connect(better: int, worse: int) -> Link:
        record = memo(f"link_{better}_{worse}", partial(connected, better, worse))
        trades = [Trade(**trade) for trade in record["changes"]["trades"]]
        changes.append(Changes(**record["changes"] | {"trades": trades}))
        better_optima.append(record["better"] and template.with_state(record["better"]))
        return Link(
            (better, worse), record["figures"], Profile(**record["profile"]), Profile(**record["line"])
        )

    links = span(found.models, connect, _TRIES)
    flat = level if string.flat is None else string.flat * data.tokens
    optima, (barriers, tree) = cast(list[LDAVariational], found.models), best_chains(found.elbos, links)
    return Landscape(
        optima,
        found.elbos,
        found.starts,
        links,
        changes,
        better_optima,
        barriers,
        tree,
        data.tokens,
        flat,
        pairing.sampled,
        pairing.notes,
    )
