"""Fit LDA: collapsed sweeps or a random start, then passes of SVI."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass

import numpy as np
import torch

from torchmep.config import ModelConfig, SVIConfig, require_seed
from torchmep.corpus import Corpus
from torchmep.devices import usable_device
from torchmep.errors import InputError, require_same_job
from torchmep.kernels.threads import spans
from torchmep.limits import require_memory
from torchmep.models.lda.documents import LOCAL_STEPS, Documents, require_corpus
from torchmep.models.lda.model import LDAVariational
from torchmep.models.lda.objective import backend
from torchmep.models.lda.start import CollapsedStart
from torchmep.models.lda.stochastic import StochasticTopics, random_counts
from torchmep.storage import Record
from torchmep.trainers.events import Callback, FitFinished, FitStepped, Progress, broadcast

_MEASUREMENTS = 8  # of the ELBO, in each stage


@dataclass(frozen=True)
class Schedule:
    """An `SVIConfig` with its defaults filled in for one corpus."""

    sweeps: int
    passes: int
    batches: int  # in a pass
    delay: float

    @classmethod
    def of(cls, config: SVIConfig, documents: int) -> "Schedule":
        if config.start == "random":
            batches = math.ceil(documents / (config.batch_size or 128))
            return cls(0, config.passes or 10, batches, config.delay or 10.0)
        batches = math.ceil(documents / config.batch_size) if config.batch_size else min(documents, 4)
        # The sweeps have done the early work, so steps begin small: the first pass weighs a quarter.
        delay = (4.0 * batches) ** (1 / max(config.forgetting, 0.5))
        return cls(config.sweeps or 120, config.passes or 1, batches, config.delay or delay)


class SVITrainer:
    def __init__(self, config: SVIConfig | None = None, callbacks: Iterable[Callback] = ()) -> None:
        self.config = config or SVIConfig()
        self.emit = broadcast(callbacks)

    def run(
        self,
        corpus: Corpus,
        model: ModelConfig | None = None,
        seed: int = 0,
        device: str | torch.device = "cpu",
        resume: Record | None = None,
    ) -> LDAVariational:
        """Fit a model. `resume` is the state from a `Progress` event of the same job."""
        return _Fit(self, corpus, model or ModelConfig(), seed, usable_device(device)).run(resume)


class _Fit:
    def __init__(
        self, trainer: SVITrainer, corpus: Corpus, model: ModelConfig, seed: int, device: torch.device
    ) -> None:
        require_corpus(corpus)
        require_seed("seed", seed)
        if not corpus.tokens:
            raise InputError(
                "the corpus has no tokens to fit; check the column, the stop words and the pruning"
            )
        require_memory(
            24 * model.topics * sum(corpus.counts.shape),
            f"a fit of {model.topics:,} topics to {len(corpus):,} documents and {len(corpus.vocabulary):,} words",
            "lower model.topics or data.max_words",
        )
        self.config, self.emit = trainer.config, trainer.emit
        self.corpus, self.model, self.seed, self.device = corpus, model, seed, device
        self.documents = Documents.of(corpus)
        self.schedule = Schedule.of(self.config, len(corpus))
        priors = {"topics": model.topics, "alpha": model.alpha, "eta": model.eta}
        self.settings = priors | {"seed": seed} | asdict(self.config)

    def run(self, resume: Record | None) -> LDAVariational:
        if resume is not None:
            require_same_job(resume["job"], self._job())
        if resume is not None and "step" in resume:
            topics = StochasticTopics(resume["counts"].to(self.device), self.model.alpha, self.model.eta)
            topics.totals, topics.scale = resume["totals"].to(self.device), resume["scale"]
            gamma, first_step = resume["gamma"].to(self.device), resume["step"]
        else:
            (topics, gamma), first_step = self._start(resume), 0
        self._passes(topics, gamma, first_step)

        lam = topics.lam().contiguous()
        backend(lam).infer(self.documents, lam, gamma, self.model.alpha, LOCAL_STEPS)
        fitted = self._model(lam, gamma)
        self.emit(FitFinished(fitted, self.corpus, self.settings))
        return fitted

    def _start(self, resume: Record | None) -> tuple[StochasticTopics, torch.Tensor]:
        topics, alpha, eta, sweeps = self.model.topics, self.model.alpha, self.model.eta, self.schedule.sweeps
        if not sweeps:
            counts = torch.from_numpy(random_counts(len(self.corpus.vocabulary), topics, self.seed))
            gamma = self.documents.even_gamma(topics, alpha)
            return StochasticTopics(counts.to(self.device), alpha, eta), gamma.to(self.device)

        start = CollapsedStart(self.documents, topics, alpha, eta, sweeps, self.seed)
        if resume is not None:
            start.restore(resume)

        def estimate() -> tuple[StochasticTopics, torch.Tensor]:
            counts, gamma = (torch.from_numpy(array).to(self.device) for array in start.estimate())
            return StochasticTopics(counts, alpha, eta), gamma

        while start.done < sweeps:
            start.sweep()
            if _is_measured(start.done, sweeps):
                self.emit(FitStepped(start.done, lambda: self._elbo(*estimate()), self.corpus.tokens))
            self.emit(
                Progress("collapsed sweeps", start.done, sweeps, lambda: start.state() | {"job": self._job()})
            )
        return estimate()

    def _passes(self, topics: StochasticTopics, gamma: torch.Tensor, step: int) -> None:
        size, schedule = len(self.documents), self.schedule
        steps = schedule.passes * schedule.batches

        def state() -> Record:
            arrays = {"counts": topics.counts, "totals": topics.totals, "gamma": gamma}
            return arrays | {"scale": topics.scale, "step": step, "job": self._job()}

        for number in range(step // schedule.batches, schedule.passes):
            order = np.random.default_rng([self.seed, 4, number]).permutation(size)
            for first, last in spans(size, schedule.batches)[step % schedule.batches :]:
                chosen = np.sort(order[first:last])
                batch, used = self.documents.batch(chosen)
                rows, words = torch.from_numpy(chosen).to(self.device), torch.from_numpy(used).to(self.device)
                # From a random start an old γ would hold documents to the first, poor topics.
                local = (
                    gamma.index_select(0, rows)
                    if schedule.sweeps
                    else batch.even_gamma(self.model.topics, self.model.alpha).to(gamma)
                )
                expected = topics.expected_counts(batch, words, local)
                gamma.index_copy_(0, rows, local)
                topics.move(
                    words, expected, (schedule.delay + step) ** -self.config.forgetting, size / len(batch)
                )
                step += 1
                if _is_measured(step, steps):
                    self.emit(
                        FitStepped(
                            schedule.sweeps + step, lambda: self._elbo(topics, gamma), self.corpus.tokens
                        )
                    )
                self.emit(Progress("SVI", step, steps, state))

    def _model(self, lam: torch.Tensor, gamma: torch.Tensor) -> LDAVariational:
        return LDAVariational(lam, gamma, self.corpus, alpha=self.model.alpha, eta=self.model.eta)

    def _elbo(self, topics: StochasticTopics, gamma: torch.Tensor) -> float:
        return self._model(topics.lam(), gamma).value(self.corpus)

    def _job(self) -> Record:
        return self.settings | {"data": self.corpus.fingerprint}


def _is_measured(done: int, total: int) -> bool:
    return done * _MEASUREMENTS // total > (done - 1) * _MEASUREMENTS // total
