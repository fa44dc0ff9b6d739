"""Fit LDA: collapsed sweeps or a random start, then passes of SVI."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from torchmep.config import ModelConfig, SVIConfig, require_seed
from torchmep.corpus import Corpus
from torchmep.devices import usable_device
from torchmep.errors import InputError, require_same_job
from torchmep.limits import require_memory
from torchmep.models.lda.documents import LOCAL_STEPS, Documents, require_corpus
from torchmep.models.lda.minibatches import Minibatches, Rows
from torchmep.models.lda.model import LDAVariational
from torchmep.models.lda.objective import backend
from torchmep.models.lda.start import STORE_TOKENS, CollapsedStart
from torchmep.models.lda.stochastic import StochasticTopics, random_counts
from torchmep.storage import Record
from torchmep.trainers.events import Callback, FitFinished, FitStepped, Progress, broadcast
from torchmep.trainers.ranks import Ranks
from torchmep.trainers.schedule import Schedule

_MEASUREMENTS = 8  # of the ELBO, in each stage
_PROBE_TOKENS = 200_000  # of a store, for those


@dataclass(frozen=True)
class Stream:
    """A fit that is given its documents a chunk at a time."""

    model: LDAVariational
    steps: int
    seen: int  # documents
    swept: int  # by the start


class SVITrainer:
    """With `distributed`, every rank of the default process group makes the same call, and gets the model.

    Only rank 0 emits events, and only its `resume` counts.
    """

    def __init__(
        self, config: SVIConfig | None = None, callbacks: Iterable[Callback] = (), distributed: bool = False
    ) -> None:
        self.config, self.ranks = config or SVIConfig(), Ranks(distributed)
        self.emit = broadcast(() if self.ranks.rank else callbacks)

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

    def extend(
        self, stream: Stream | None, chunk: Corpus, model: ModelConfig, seed: int, total: float | None = None
    ) -> Stream:
        """One pass over one more chunk of a corpus of `total` documents; by default, those seen so far."""
        trainer = SVITrainer(replace(self.config, passes=1), [self.emit])
        return _Fit(trainer, chunk, model, seed, torch.device("cpu")).extend(stream, total)


@dataclass
class _State:
    topics: StochasticTopics
    gamma: Tensor | None  # None for a store
    swept: int  # how many documents the start saw
    step: int = 0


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
        self.emit, self.ranks = trainer.emit, trainer.ranks
        self.corpus, self.model, self.seed, self.device = corpus, model, seed, device
        self.schedule = Schedule.of(trainer.config, len(corpus), corpus.tokens, corpus.is_store)
        held = len(corpus) // self.schedule.batches if corpus.is_store else len(corpus)
        require_memory(
            24 * model.topics * (held + len(corpus.vocabulary)),
            f"a fit of {model.topics:,} topics to {len(corpus):,} documents and {len(corpus.vocabulary):,} words",
            "lower model.topics or data.max_words, or make a store with torchmep prepare",
        )
        self.batches = Minibatches(corpus, self.schedule.batches, seed)
        priors = {"topics": model.topics, "alpha": model.alpha, "eta": model.eta}
        self.settings = priors | {"seed": seed} | asdict(trainer.config)

    def run(self, resume: Record | None) -> LDAVariational:
        state = self._first_state(resume)
        schedule, steps = self.schedule, self.schedule.passes * self.schedule.batches
        for number in range(state.step // schedule.batches, schedule.passes):
            for rows in self.batches.of_pass(number, state.step % schedule.batches):
                self._step(state, rows, len(self.corpus))
                if _is_measured(state.step, steps):
                    self.emit(
                        FitStepped(
                            schedule.sweeps + state.step, lambda: self._elbo(state), self.corpus.tokens
                        )
                    )
                self.emit(Progress("SVI", state.step, steps, lambda: self._record(state)))

        lam = state.topics.lam().contiguous()
        if state.gamma is not None:
            backend(lam).infer(Documents.of(self.corpus), lam, state.gamma, self.model.alpha, LOCAL_STEPS)
        fitted = self._model(lam, state.gamma)
        if self.corpus.is_store:
            fitted.fitted_to = self.corpus.fingerprint
        self.emit(FitFinished(fitted, self.corpus, self.settings, lambda: fitted.training_elbo(self.corpus)))
        return fitted

    def extend(self, stream: Stream | None, total: float | None) -> Stream:
        seen, (alpha, eta) = (
            len(self.corpus) + (stream.seen if stream else 0),
            (self.model.alpha, self.model.eta),
        )
        if stream is None:
            state = self._start(None, (total or seen) / seen)
        else:
            counts = (stream.model.lam.detach().T - eta).clamp(min=0)
            if total is None:
                counts *= seen / stream.seen
            state = _State(StochasticTopics(counts, alpha, eta), None, stream.swept, stream.steps)
        for rows in self.batches.of_pass(state.step):
            self._step(state, rows, total or seen)
        return Stream(self._model(state.topics.lam(), None), state.step, seen, state.swept)

    def _first_state(self, resume: Record | None) -> _State:
        """Rank 0 runs the start, or resumes, and tells the others."""
        if resume is not None and not self.ranks.rank:
            require_same_job(resume["job"], self._job)
        if self.ranks.size > 1 and self.ranks.from_first(self._job) != self._job:
            raise InputError(
                f"rank {self.ranks.rank} has other data or settings than rank 0; give all the same"
            )
        if not self.ranks.rank and not (resume and "step" in resume):
            state = self._start(resume)
            if self.ranks.size == 1:
                return state
            resume = self._record(state)
        record = self.ranks.from_first(None if self.ranks.rank else resume)
        topics = StochasticTopics(record["counts"].to(self.device), self.model.alpha, self.model.eta)
        topics.totals, topics.scale = record["totals"].to(self.device), record["scale"]
        gamma = None if record["gamma"] is None else record["gamma"].to(self.device)
        return _State(topics, gamma, record["swept"], record["step"])

    def _start(self, resume: Record | None, weight: float = 1.0) -> _State:
        topics, alpha, eta, sweeps = self.model.topics, self.model.alpha, self.model.eta, self.schedule.sweeps

        def state_of(counts: Tensor, gamma: Tensor | None, swept: int) -> _State:
            kept = None if gamma is None or self.corpus.is_store else gamma.to(self.device)
            return _State(StochasticTopics(counts.to(self.device), alpha, eta), kept, swept)

        if not sweeps:
            counts = torch.from_numpy(random_counts(len(self.corpus.vocabulary), topics, self.seed))
            gamma = None if self.corpus.is_store else Documents.of(self.corpus).even_gamma(topics, alpha)
            return state_of(counts, gamma, 0)

        sample = self.corpus.resident(STORE_TOKENS, topics, self.seed)
        start = CollapsedStart(
            Documents.of(sample), topics, alpha, eta, sweeps, self.seed, self.schedule.heat
        )
        if resume is not None:
            start.restore(resume)

        def estimate() -> _State:
            counts, gamma = map(torch.from_numpy, start.estimate())
            return state_of(counts * (weight * len(self.corpus) / len(sample)), gamma, start.swept)

        while start.done < sweeps:
            start.sweep()
            if _is_measured(start.done, sweeps):
                self.emit(FitStepped(start.done, lambda: self._elbo(estimate()), self.corpus.tokens))
            self.emit(
                Progress("collapsed sweeps", start.done, sweeps, lambda: start.state() | {"job": self._job})
            )
        return estimate()

    def _step(self, state: _State, rows: Rows, population: float) -> None:
        mine = self.ranks.share(rows)
        batch, used = self.batches.load(mine)
        index, words = torch.from_numpy(mine).to(self.device), torch.from_numpy(used).to(self.device)
        # From a random start an old γ would hold documents to the first, poor topics.
        if state.gamma is not None and self.schedule.sweeps:
            local = state.gamma.index_select(0, index)
        else:
            local = batch.even_gamma(self.model.topics, self.model.alpha).to(self.device)
        expected = state.topics.expected_counts(batch, words, local)
        if state.gamma is not None:
            state.gamma.index_copy_(0, *self.ranks.summed(index, local, len(state.gamma)))
        size = self.schedule.step_size(state.step, state.swept)
        state.topics.move(
            *self.ranks.summed(words, expected, len(self.corpus.vocabulary)), size, population / len(rows)
        )
        state.step += 1

    def _model(self, lam: Tensor, gamma: Tensor | None) -> LDAVariational:
        return LDAVariational(lam, gamma, self.corpus, alpha=self.model.alpha, eta=self.model.eta)

    def _elbo(self, state: _State) -> float:
        return self._model(state.topics.lam(), state.gamma).training_elbo(self.corpus, _PROBE_TOKENS)

    def _record(self, state: _State) -> Record:
        topics = {name: getattr(state.topics, name) for name in ("counts", "totals", "scale")}
        return topics | {"gamma": state.gamma, "swept": state.swept, "step": state.step, "job": self._job}

    @cached_property
    def _job(self) -> Record:
        return self.settings | {"data": self.corpus.fingerprint}


def _is_measured(done: int, total: int) -> bool:
    return done * _MEASUREMENTS // total > (done - 1) * _MEASUREMENTS // total
