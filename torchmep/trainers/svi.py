"""The one minibatch loop: a family's sweeps, then its passes over the documents."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any

import torch

from torchmep.config import SVIConfig
from torchmep.core.checks import require_seed
from torchmep.core.devices import usable_device
from torchmep.core.errors import InputError, require_same_job
from torchmep.core.storage import Record
from torchmep.corpus import Corpus
from torchmep.models.config import Recipe
from torchmep.models.registry import model_class
from torchmep.models.topic.config import ModelConfig
from torchmep.models.topic.corpora import require_corpus
from torchmep.trainers.events import Callback, FitFinished, FitStepped, Progress, broadcast
from torchmep.trainers.learner import FitJob, Learner
from torchmep.trainers.minibatches import Minibatches
from torchmep.trainers.ranks import Ranks
from torchmep.trainers.schedule import Schedule

_MEASUREMENTS = 8  # of the ELBO, in each stage
_PROBE_TOKENS = 200_000  # of a store, for those


class SVITrainer:
    """Fits a topic model. `torchmep.fit` builds one.

    Args:
        config: The start, the passes and the step sizes.
        callbacks: Functions of one event from `torchmep.trainers.events`. Only rank 0 calls them.
        distributed: Every rank of the default process group makes the same call, and gets the model.
        backend: "auto", or a back end's name.

    Example:
        >>> torchmep.SVITrainer(torchmep.SVIConfig(passes=2)).run(corpus, torchmep.ModelConfig(topics=3)).topics
        3
    """

    def __init__(
        self,
        config: SVIConfig | None = None,
        callbacks: Iterable[Callback] = (),
        distributed: bool = False,
        backend: str = "auto",
    ) -> None:
        self.config, self.ranks, self.backend = config or SVIConfig(), Ranks(distributed), backend
        self.emit = broadcast(() if self.ranks.rank else callbacks)

    def run(
        self,
        corpus: Corpus,
        model: ModelConfig | None = None,
        seed: int = 0,
        device: str | torch.device = "cpu",
        resume: Record | None = None,
    ) -> Any:
        """Fit a model. `resume` is the state from a `Progress` event of the same job; only rank 0's counts."""
        model = model or ModelConfig()
        job = self.job(model_class(model.name), Recipe(model.name, model.settings(), seed), corpus, device)
        return self.train(job.model_type.learner_type(job), resume)

    def job(self, model_type: Any, recipe: Recipe, corpus: Corpus, device: str | torch.device) -> FitJob:
        require_corpus(corpus)
        require_seed("seed", recipe.seed)
        if not corpus.tokens:
            raise InputError(
                "the corpus has no tokens to fit; check the column, the stop words and the pruning"
            )
        settings = model_type.config_type(**recipe.settings).settings()
        topics = settings["topics"] if isinstance(settings.get("topics"), int) else 0
        return FitJob(
            model_type=model_type,
            recipe=replace(recipe, settings=settings, svi=self.config),
            corpus=corpus,
            schedule=Schedule.of(self.config, len(corpus), corpus.tokens, corpus.is_store, topics),
            device=usable_device(device),
            backend_name=self.backend,
            ranks=self.ranks,
            population=len(corpus),
        )

    def train(self, learner: Learner, resume: Record | None = None) -> Any:
        job, ranks, schedule, corpus = learner.job, self.ranks, learner.job.schedule, learner.job.corpus

        @cache
        def key() -> Record:
            return job.recipe.key() | {"data": corpus.fingerprint, "backend": job.backend.name}

        def report(stage: str, done: int, total: int) -> None:
            if done * _MEASUREMENTS // total > (done - 1) * _MEASUREMENTS // total:
                self.emit(FitStepped(learner.sweeps + learner.steps, elbo, corpus.tokens))
            self.emit(Progress(stage, done, total, lambda: learner.state() | {"job": key()}))

        def elbo() -> float:
            return learner.current().training_elbo(corpus, _PROBE_TOKENS)

        if resume is not None and not ranks.rank:
            require_same_job(key() | resume["job"], key())
            learner.restore(resume)
        if ranks.size > 1 and ranks.from_first(key()) != key():
            raise InputError(f"rank {ranks.rank} has other data or settings than rank 0; give all the same")
        while not ranks.rank and learner.sweeps < schedule.sweeps:
            learner.sweep()
            report("collapsed sweeps", learner.sweeps, schedule.sweeps)
        if ranks.size > 1:
            learner.restore(ranks.from_first(None if ranks.rank else learner.state()))

        first, total = 0 if job.is_chunk else learner.steps, schedule.passes * schedule.batches
        batches = Minibatches(corpus, schedule.batches, job.seed).between(first, total)
        for done, batch in enumerate(batches, first + 1):
            learner.step(batch)
            report("SVI", done, total)

        fitted = learner.finished()
        fitted.recipe, fitted.fitted_to = job.recipe, None if job.is_chunk else corpus.fingerprint
        self.emit(FitFinished(fitted, corpus, job.recipe.key(), lambda: fitted.training_elbo(corpus)))
        return fitted
