"""The collapsed start: Gibbs sweeps with momentum, and the mean of the last ones' counts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchmep.models.lda.documents import Documents
from torchmep.models.lda.momentum import Momentum
from torchmep.models.lda.sampler import TOKEN, Sampler, draws
from torchmep.models.lda.spectral import word_affinities
from torchmep.storage import Record

MEMORY_BUDGET = 2 << 30  # bytes; a larger corpus is sampled
STORE_TOKENS = 12_000_000  # of a store, whose fit should take little memory whatever its size
_AVERAGED_SHARE = 0.3
# By this sweep the real corpora that were tried gain 0.2 to 0.7 nats a token, and a stalled chain under 0.1.
_CHECKED_SWEEP, _STALLED_GAIN = 20, 0.15
_FEWEST_TOKENS = 1_000_000


class CollapsedStart:
    def __init__(
        self, documents: Documents, topics: int, alpha: float, eta: float, sweeps: int, seed: int, heat: float
    ) -> None:
        self.documents, self.topics, self.sweeps = documents, topics, sweeps
        size = int(draws(documents.weights).sum()) * TOKEN.itemsize + len(documents) * topics * 16
        self.rows: NDArray[Any] | slice = slice(None)
        sample = documents
        if size > MEMORY_BUDGET:
            kept = max(1, len(documents) * MEMORY_BUDGET // size)
            self.rows = np.sort(np.random.default_rng([seed, 3]).choice(len(documents), kept, replace=False))
            part, words = documents.batch(self.rows)
            sample = Documents(part.starts, words[part.words], part.weights, documents.width)
        self.swept = len(sample)
        self.sample = sample
        self.sampler = Sampler(sample, topics, alpha, eta, seed, heat)
        self.sums = [np.zeros_like(table) for table in self._tables()]
        self.momenta = [Momentum(table) for table in self._tables()]
        self.done = self.summed = 0

    def _tables(self) -> list[NDArray[Any]]:
        return [self.sampler.by_word, self.sampler.by_document]

    def sweep(self) -> None:
        gained, _ = (momentum.run_ahead() for momentum in self.momenta)
        self.sampler.totals += gained
        self.sampler.sweep(self.done)
        self.sampler.totals -= gained
        for momentum in self.momenta:
            momentum.fall_back()
        self.done += 1
        if self.done == _CHECKED_SWEEP <= self.sweeps / 2 and self._has_stalled():
            self.sampler.restart_from(word_affinities(self.sample, self.topics, self.sampler.seed))
        if self.done > self.sweeps * (1 - _AVERAGED_SHARE):
            for running, table in zip(self.sums, self._tables(), strict=True):
                running += table
            self.summed += 1

    def _has_stalled(self) -> bool:
        """A small corpus, or one with few topics to a document, gains little only if it has little to give."""
        sampler = self.sampler
        is_wide = (
            min(len(self.sample), self.sample.width) > 10 * self.topics and self.topics * sampler.alpha > 2.5
        )
        return is_wide and len(sampler.tokens) >= _FEWEST_TOKENS and sampler.gain() < _STALLED_GAIN

    def estimate(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Expected counts, (words, topics), and γ."""
        by_word, by_document = (
            # Fractional counts can round to just under zero.
            np.maximum(table[:, : self.topics], 0) / max(self.summed, 1)
            for table in (self.sums if self.summed else self._tables())
        )
        gamma = self.documents.even_gamma(self.topics, self.sampler.alpha).numpy()
        gamma[self.rows] = by_document + self.sampler.alpha
        return by_word * np.float32(len(self.documents) / self.swept), gamma

    def _arrays(self) -> list[NDArray[Any]]:
        previous = (momentum.previous for momentum in self.momenta)
        return [self.sampler.tokens["topic"], self.sampler.totals, *self._tables(), *self.sums, *previous]

    def state(self) -> Record:
        return {"done": self.done, "summed": self.summed, "arrays": self._arrays()}

    def restore(self, state: Record) -> None:
        self.done, self.summed = state["done"], state["summed"]
        for array, saved in zip(self._arrays(), state["arrays"], strict=True):
            array[...] = saved
