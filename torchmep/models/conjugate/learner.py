"""Stochastic variational inference (Hoffman et al. 2013) for any conjugate topic model, after its start."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchmep.backends.counts import SparseCounts
from torchmep.backends.protocol import LOCAL_STEPS, Shapes
from torchmep.core.errors import InputError
from torchmep.core.limits import require_memory
from torchmep.core.storage import Record
from torchmep.models.conjugate.objective import Factors
from torchmep.models.conjugate.start import MEMORY_BUDGET, STORE_TOKENS, CollapsedStart
from torchmep.models.topic.config import AUTO, ModelConfig
from torchmep.models.topic.corpora import counts_of
from torchmep.models.topic.keyword_support import weigh_keywords
from torchmep.models.topic.keywords import Keywords, anchoring_order
from torchmep.trainers.learner import FitJob
from torchmep.trainers.minibatches import Minibatch
from torchmep.trainers.ranks import Ranks

_SETTLED = 2  # topics that are given count as this many sweeps of the corpus, so that steps are smaller
_PIECE = 8192  # documents of a store's batch, at least
_FRACTION_BITS = 23  # the other 40 of an integer hold the most tokens that a corpus may have


class StochasticTopics:
    """λ = η + scale · countsᵀ. Decay changes only `scale`, so a step costs what its batch's words cost."""

    def __init__(self, counts: Tensor, factors: Factors) -> None:
        self.counts, self.factors = counts.contiguous(), factors  # (words, topics)
        self.totals = self.counts.sum(0).double()
        self.scale, (self.eta, self.alpha) = 1.0, factors.priors

    def lam(self) -> Tensor:
        return self.factors.boosted((self.counts * self.scale).add_(self.eta).T)

    def log_rates(self) -> Tensor:
        return self.factors.topic_log_rates(
            self.totals * self.scale + self.factors.eta_totals.to(self.totals)
        )

    def expected_counts(self, batch: SparseCounts, words: Tensor, gamma: Tensor, ranks: Ranks) -> Tensor:
        """Converge `gamma` in place. Returns (words, topics): how the batch's tokens spread over topics."""
        rows = self.counts.index_select(0, words).mul_(self.scale).add_(self.eta)
        if (boosts := self.factors.boosts) is not None:
            places = words.new_full((len(self.counts),), -1)
            places[words] = torch.arange(len(words)).to(words)
            places = places[boosts.words.to(words)]
            cells = places >= 0
            rows[places[cells], boosts.topics.to(words)[cells]] += boosts.amounts.to(rows)[cells]
        bead = Shapes(rows.T, gamma, self.log_rates())
        backend, steps = self.factors.backend, LOCAL_STEPS
        if ranks.size > 1:  # they share only the local steps, so all sums keep their order and their bits
            own, steps = ranks.share(len(batch)), 0
            part, used = batch.batch(own)
            local = Shapes(rows[used].T, gamma[own], bead.log_rates)
            if len(own):
                backend.infer(part, local, self.alpha, LOCAL_STEPS)
            gamma.copy_(ranks.joined(local.gamma, len(batch)))
        backend.expected_counts(batch, [bead], (0.0, self.alpha), local_steps=steps)
        return rows

    def move(self, words: Tensor, expected: Tensor, size: float, weight: float) -> None:
        """λ ← (1 − size) λ + size (η + weight · expected), which uses up `expected`."""
        self.scale *= 1 - size
        if self.scale < 1e-6:
            self.counts *= self.scale
            self.totals *= self.scale
            self.scale = 1.0
        factor = size * weight / self.scale
        self.counts.index_add_(0, words, expected.mul_(factor))  # several times as fast as its `alpha`
        self.totals += expected.sum(0).double()


class SVILearner:
    def __init__(self, job: FitJob) -> None:
        self.job, corpus, asked = job, job.corpus, job.model_type.config_type(**job.recipe.settings)
        if asked.topics == AUTO:
            raise InputError('only torchmep.fit and torchmep.survey take "auto" topics; give a number')
        self.learned = asked.learned()
        if self.learned and not job.schedule.sweeps:
            raise InputError(
                f"model.{self.learned[0]}=auto is learned in the sweeps; use svi=default, or give a number"
            )
        self.config = replace(asked, **{name: getattr(ModelConfig, name) for name in self.learned})
        self.keywords = None
        if getattr(asked, "keywords", None) is not None:
            self.keywords = Keywords.of(asked.keywords, corpus, asked.topics)
            self.config = replace(self.config, keywords=None)
        topics, words = self.config.topics, len(corpus.vocabulary)
        held = len(corpus) // job.schedule.batches if corpus.is_store else len(corpus)
        swept = min(
            corpus.tokens, STORE_TOKENS if corpus.is_store else 32 * corpus.counts.nnz, MEMORY_BUDGET / 16
        )
        require_memory(
            topics * (44 * held + 60 * words) + 50 * swept,
            f"a fit of {topics:,} topics to {len(corpus):,} documents and {words:,} words",
            "lower model.topics or data.max_words, or make a store with torchmep prepare",
        )
        boosts = self.keywords.located(corpus.vocabulary) if self.keywords else None
        self.factors = job.model_type.factors_type(
            self.config, words, round(job.population), job.backend, boosts
        )
        self.sweeps = self.steps = self.swept = 0  # the last is how many documents the start saw
        self.topics: StochasticTopics | None = None  # once the start is over
        self.gamma: Tensor | None = None  # not for a store or a stream
        if job.start and not (job.start.is_swept and job.schedule.sweeps):
            counts = job.start.topics.counts.T * (corpus.tokens / float(job.start.topics.counts.sum()))
            if boosts is not None and job.start.is_swept:
                counts = counts[:, anchoring_order(counts, boosts)]
            gamma = None if corpus.is_store else counts_of(corpus).even_gamma(self.factors.priors[1])
            self.begin_at(counts, gamma, _SETTLED * len(corpus))

    def sweep(self) -> None:
        self._start.sweep()
        self.sweeps = self._start.done

    @staticmethod
    def sweep_together(learners: Sequence["SVILearner"]) -> None:
        """All the sweeps of new fits to one vocabulary. Those with one size and schedule make a batch."""
        batches = defaultdict[Any, list[SVILearner]](list)
        for learner in learners:
            schedule = learner.job.schedule
            if learner.sweeps < schedule.sweeps:
                batches[learner.config.topics, schedule.sweeps, schedule.temperature].append(learner)
        for (_, sweeps, temperature), batch in batches.items():
            starts = [learner._start for learner in batch]
            sweep = batch[0].job.backend.together([start.chains for start in starts])
            for number in range(sweeps):
                alphas, etas = zip(*((start.alpha, start.eta) for start in starts), strict=True)
                sweep(number, torch.cat(alphas), torch.cat(etas), temperature, True)
                for start in starts:
                    start.after_sweep()
            for learner in batch:
                learner.sweeps = sweeps

    def step(self, batch: Minibatch) -> None:
        job, topics = self.job, self._begun()
        if job.corpus.is_store and len(batch.rows) >= 2 * _PIECE:
            words, expected = self._expected_in_pieces(batch)
        else:
            words, expected = self._expected(batch, job.ranks)
        size = job.schedule.step_size(self.steps, self.swept)
        topics.move(words, expected, size, job.population / len(batch.rows))
        self.steps += 1

    def _expected(self, batch: Minibatch, ranks: Ranks) -> tuple[Tensor, Tensor]:
        """The batch's words, and their expected counts."""
        job, topics, (counts, used) = self.job, self._begun(), batch.read(batch.rows)
        rows, words = (torch.from_numpy(index).to(job.device) for index in (batch.rows, used))
        # From a random start an old γ would hold documents to the first, poor topics.
        if self.gamma is not None and job.schedule.sweeps:
            local = self.gamma.index_select(0, rows)
        else:
            local = counts.even_gamma(topics.alpha).to(job.device)
        expected = topics.expected_counts(counts, words, local, ranks)
        if self.gamma is not None:
            self.gamma.index_copy_(0, rows, local)
        return words, expected

    def _expected_in_pieces(self, batch: Minibatch) -> tuple[Tensor, Tensor]:
        """A rank reads only its own pieces. They are added as whole numbers, so that their order does not matter."""
        job, counts = self.job, self._begun().counts
        pieces, unit = np.array_split(batch.rows, len(batch.rows) // _PIECE), 2.0**-_FRACTION_BITS
        total = torch.zeros_like(counts, dtype=torch.int64)
        for rows in pieces[job.ranks.rank :: job.ranks.size]:
            words, expected = self._expected(batch._replace(rows=rows), Ranks())
            total.index_add_(0, words, expected.div_(unit).round_().long())
        return torch.arange(len(counts), device=job.device), job.ranks.summed(total).to(counts).mul_(unit)

    def current(self) -> Any:
        topics, gamma = (self.topics, self.gamma) if self.topics else self._estimate()
        return self._model(topics.lam(), gamma)

    def finished(self) -> Any:
        topics = self._begun()
        lam = topics.lam().contiguous()
        if self.gamma is not None and not self.job.is_chunk:
            bead = Shapes(lam, self.gamma, topics.log_rates())
            self.job.backend.infer(counts_of(self.job.corpus), bead, topics.alpha, LOCAL_STEPS)
        model = self._model(lam, None if self.job.is_chunk else self.gamma)
        if self.keywords:
            weigh_keywords(model, self.job.corpus)
        return model

    def begin_at(self, counts: Tensor, gamma: Tensor | None, swept: int, steps: int = 0) -> StochasticTopics:
        """Skip the start. `counts` is (words, topics)."""
        self.topics = StochasticTopics(counts.to(self.job.device), self.factors)
        self.gamma = None if gamma is None else gamma.to(self.job.device)
        self.sweeps, self.swept, self.steps = self.job.schedule.sweeps, swept, steps
        vars(self).pop("_start", None)
        return self.topics

    def state(self) -> Record:
        if self.sweeps < self.job.schedule.sweeps:
            return self._start.state()
        topics = {name: getattr(self._begun(), name) for name in ("counts", "totals", "scale")}
        return topics | {
            "gamma": self.gamma,
            "swept": self.swept,
            "step": self.steps,
            "priors": self.config.settings(),
        }

    def restore(self, state: Record) -> None:
        if "step" in state:
            self._use(state.get("priors", {}))
            topics = self.begin_at(state["counts"], state["gamma"], state["swept"], state["step"])
            topics.totals, topics.scale = state["totals"].to(self.job.device), state["scale"]
        else:
            self._start.restore(state)
            self.sweeps = self._start.done

    @cached_property
    def _start(self) -> CollapsedStart:
        job = self.job
        sample = job.corpus.resident(STORE_TOKENS, self.config.topics, job.seed)
        start = CollapsedStart(
            counts_of(sample), self.factors, job.schedule, [job.seed], job.device, self.learned
        )
        if job.start:
            start.begin_from(0, job.start.topics.counts)
        return start

    def _use(self, priors: dict[str, Any]) -> None:
        self.config = replace(self.config, **{name: priors[name] for name in self.learned})
        self.factors = replace(self.factors, config=self.config)

    def _begun(self) -> StochasticTopics:
        if self.topics is not None:
            return self.topics
        topics, gamma = self._estimate()
        return self.begin_at(topics.counts, gamma, len(self._start.sample) if self.job.schedule.sweeps else 0)

    def _estimate(self) -> tuple[StochasticTopics, Tensor | None]:
        job, corpus = self.job, self.job.corpus
        if job.schedule.sweeps:
            counts, gamma = self._start.estimate()
            self._use({"alpha": self._start.alpha[0].tolist(), "eta": float(self._start.eta[0])})
            counts *= job.population / len(self._start.counts)
            return StochasticTopics(counts, self.factors), None if corpus.is_store else gamma
        # The textbook start: every entry is 1, with a standard deviation of 0.1.
        noise = np.random.default_rng([job.seed, 2]).random(
            (self.factors.words, self.config.topics), np.float32
        )
        # Beside so few counts, a named topic's boosts would leave it no other word.
        scale = max(1, corpus.tokens / noise.size) if self.keywords else 1
        topics = StochasticTopics(torch.from_numpy((noise * 0.346 + 0.827) * scale), self.factors)
        return topics, None if corpus.is_store else counts_of(corpus).even_gamma(topics.alpha)

    def _model(self, lam: Tensor, gamma: Tensor | None) -> Any:
        model = self.job.model_type(lam, gamma, self.job.corpus, **self.config.settings())
        model.set_keywords(self.keywords)
        model.documents, model.backend = self.factors.documents, self.job.backend_name
        return model
