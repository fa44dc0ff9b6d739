"""Many fits of one recipe: side by side on threads, on a GPU or on other ranks, each kept as soon as it is finished."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
import torch

from torchmep.config import SVIConfig
from torchmep.core.storage import Record
from torchmep.core.threads import thread_count, thread_map
from torchmep.corpus import Corpus
from torchmep.models.config import Recipe
from torchmep.models.saving import model_from
from torchmep.models.topic.model import TopicModel
from torchmep.models.topic.topics import Topics
from torchmep.trainers.cache import Cache
from torchmep.trainers.events import Callback, Progress, broadcast
from torchmep.trainers.fitting import Fit, can_sweep_together, fit_recipe, fit_together
from torchmep.trainers.learner import Start
from torchmep.trainers.schedule import Schedule

_MOST_SWEEPS = 105  # as the unit; a single fit to short texts takes more, but warmth makes up for those
_BATCH_BYTES = 1 << 30  # of the chains that a GPU sweeps together; larger ones fill it alone


@dataclass(frozen=True)
class Chain:
    """One fit. What it leaves as None follows the recipe."""

    rows: np.ndarray | None = None  # of the corpus
    sweeps: float | None = None  # as a multiple of a single fit's
    temperature: float | None = None
    start: Start | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    seed: int | None = None

    def record(self) -> Record:
        start = self.start and (_fields_of(self.start.topics), self.start.is_swept)
        return _fields_of(self) | {"start": start}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        start = record["start"] and Start(Topics(**record["start"][0]), record["start"][1])
        return replace(cls(**record), start=start)


Keep = Callable[
    [str, Callable[[Chain], Record]], None
]  # takes a chain's name, and the way to fit it if it is new
Steps = Generator[None, None, None]


def _fields_of(value: Any) -> Record:
    return {each.name: getattr(value, each.name) for each in fields(value)}


class Workers(Protocol):
    """The other ranks of a job."""

    ranks: list[int]

    def fitted(self, rank: int, recipe: Recipe, corpus: Corpus, chain: Chain) -> Record:
        """That rank alone fits the chain. Different ranks may be asked from different threads."""

    def summon(self, recipe: Recipe, corpus: Corpus) -> None:
        """All of them join the distributed fit that rank 0 begins next."""


@dataclass(frozen=True)
class Ensemble:
    model_type: Any
    recipe: Recipe
    device: str | torch.device = "cpu"
    backend: str = "auto"
    cache: Cache = field(default_factory=Cache)
    emit: Callback = field(default_factory=lambda: broadcast(()))
    workers: Workers | None = None

    @property
    def svi(self) -> SVIConfig:
        return self.recipe.svi or SVIConfig()

    @property
    def takes_starts(self) -> bool:
        """Whether the family can begin from given topics, and so can have a consensus."""
        return hasattr(self.model_type, "learner_type")

    @property
    def sweeps(self) -> bool:
        return self.takes_starts and self.svi.start == "collapsed"

    def random(self, stage: str) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed or 0, *stage.encode()])

    @property
    def is_on_gpu(self) -> bool:
        return torch.device(self.device).type != "cpu"

    def fits(self, stage: str, corpus: Corpus, chains: Sequence[Chain]) -> list[TopicModel]:
        """Fits to a part of the corpus keep their topics only. Which rank or batch a chain is in does not change it."""
        seeds = self.random(stage).integers(2**40, size=len(chains)).tolist()
        named = {
            f"{stage.replace(' ', '_')}_{number}": replace(chain, seed=seed) if chain.seed is None else chain
            for number, (chain, seed) in enumerate(zip(chains, seeds, strict=True))
        }
        models: dict[str, TopicModel] = {}

        def keep(name: str, fit: Callable[[Chain], Record]) -> None:
            model = model_from(self.cache.get(name, partial(fit, named[name])), self.model_type)
            model.backend = self.backend
            models[name] = model.to(self.device)

        if self.workers:
            steps = self._on_ranks(self.workers, corpus, named, keep)
        else:
            steps = (self._in_batches if self.is_on_gpu else self._on_threads)(corpus, named, keep)
        with closing(steps):
            for _ in steps:
                self.emit(Progress(stage, len(models), len(chains), dict))
        return [models[name] for name in named]

    def fitted(self, corpus: Corpus, chain: Chain, distributed: bool = False) -> Record:
        """The saved form of one fit."""
        recipe, data, start = self._fit_of(corpus, chain)
        where: dict[str, Any] = {"device": self.device, "backend": self.backend, "distributed": distributed}
        return _saved(fit_recipe(self.model_type, recipe, data, start=start, **where), chain, data)

    def _fit_of(self, corpus: Corpus, chain: Chain) -> Fit:
        data, svi = corpus if chain.rows is None else corpus.take(chain.rows), self.svi
        if self.sweeps:
            usual = svi.sweeps or min(Schedule.of(svi, len(data), data.tokens).sweeps, _MOST_SWEEPS)
            sweeps = svi.sweeps if chain.sweeps is None else max(1, round(chain.sweeps * usual))
            svi = replace(svi, sweeps=sweeps, temperature=svi.temperature or chain.temperature)
        recipe = replace(
            self.recipe, settings=self.recipe.settings | chain.settings, seed=chain.seed, svi=svi
        )
        return Fit(recipe, data, chain.start)

    # Three ways to run the chains. Each yields before a piece of work, so that progress can be shown.

    def _on_threads(self, corpus: Corpus, chains: dict[str, Chain], keep: Keep) -> Steps:
        for names in _waves(chains, 1 if corpus.is_store else 4 * thread_count()):
            yield
            thread_map(lambda name: keep(name, partial(self.fitted, corpus)), names)

    def _in_batches(self, corpus: Corpus, chains: dict[str, Chain], keep: Keep) -> Steps:
        size = 1
        if self.sweeps and can_sweep_together(self.model_type) and not corpus.is_store:
            topics = max(
                (self.recipe.settings | chain.settings).get("topics", 1) for chain in chains.values()
            )
            needed = 28 * topics * (len(corpus) + len(corpus.vocabulary)) + 28 * corpus.tokens
            size = max(1, int(_BATCH_BYTES / needed))
        for names in _waves(chains, size):
            yield
            new = [name for name in names if not self.cache.has(name)]
            fits = thread_map(partial(self._fit_of, corpus), [chains[name] for name in new])
            models = dict(
                zip(new, fit_together(self.model_type, fits, self.device, self.backend), strict=True)
            )
            for name in names:
                keep(name, lambda chain: _saved(models[name], chain, corpus))  # noqa: B023  (called at once)

    def _on_ranks(self, workers: Workers, corpus: Corpus, chains: dict[str, Chain], keep: Keep) -> Steps:
        """Each rank takes the next chain when it is free. A store's chains, if too few for that, are each shared."""

        def shared(chain: Chain) -> Record:
            workers.summon(self._fit_of(corpus, chain).recipe, corpus)
            return self.fitted(corpus, chain, distributed=True)

        def feed(rank: int) -> None:
            for name in waiting:
                keep(name, partial(workers.fitted, rank, self.recipe, corpus))

        waiting = iter(chains)
        is_shared = corpus.is_store and self.takes_starts and len(chains) <= len(workers.ranks)
        with ThreadPoolExecutor(len(workers.ranks)) as pool:
            feeders = [] if is_shared else [pool.submit(feed, rank) for rank in workers.ranks]
            try:
                for name in waiting:
                    yield
                    keep(name, shared if is_shared else partial(self.fitted, corpus))
                    if any(feeder.done() and feeder.exception() for feeder in feeders):
                        break
            finally:
                deque(waiting, maxlen=0)  # after a failure no chain is begun, and those under way are kept
        for feeder in feeders:
            feeder.result()


def _waves(chains: dict[str, Chain], size: int) -> list[list[str]]:
    return [list(chains)[first : first + size] for first in range(0, len(chains), size)]


def _saved(model: TopicModel, chain: Chain, corpus: Corpus) -> Record:
    return (model if chain.rows is None else model.for_corpus(corpus.take([]))).saved()
