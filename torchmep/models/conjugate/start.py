"""The collapsed start: Gibbs sweeps with momentum, which give SVI a start that it cannot find by itself.

The counts of the last sweeps are averaged, which predicts better than any one sample.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchmep.backends.counts import MOST_DRAWS, SparseCounts, draws
from torchmep.core.storage import Record
from torchmep.models.conjugate.objective import Factors
from torchmep.models.conjugate.priors import learned_alpha, learned_eta
from torchmep.models.conjugate.spectral import word_affinities
from torchmep.models.conjugate.split_merge import cheap_joins, rearranged
from torchmep.models.topic.keywords import anchoring_order
from torchmep.trainers.schedule import MANY_TOPICS, Schedule

MEMORY_BUDGET = 2 << 30  # bytes; a larger corpus is sampled
STORE_TOKENS = 12_000_000  # of a store, whose fit should take little memory whatever its size
# By this sweep the real corpora that were tried gain 0.2 to 0.7 nats a token, and a stalled chain under 0.1.
_CHECKED_SWEEP, _STALLED_GAIN = 20, 0.15
_FEWEST_TOKENS = 100_000
_MOVES = 0.58, 0.74, 0.9  # shares of the search; they end once no topic is spare
_SAVED = "done", "summed", "is_searching", "alpha", "eta"
_LEARN_EVERY = 7  # sweeps


class CollapsedStart:
    """A chain for each seed. The first seed chooses the sample, if one is needed."""

    def __init__(
        self,
        counts: SparseCounts,
        factors: Factors,
        schedule: Schedule,
        seeds: Sequence[int],
        device: Any,
        learned: Sequence[str] = (),
    ) -> None:
        self.counts, self.schedule, self.seeds, (eta, alpha) = counts, schedule, seeds, factors.priors
        self.learned, self.is_searching = learned, True  # for other topics than it has
        self.topics = topics = len(alpha)
        size = 16 * (MOST_DRAWS * len(counts.words) + len(counts) * topics)
        if size > MEMORY_BUDGET:  # only then is it worth counting
            size = 16 * (int(draws(counts.weights).sum()) + len(counts) * topics)
        self.rows: Any = slice(None)
        self.sample = counts
        if size > MEMORY_BUDGET:
            kept = max(1, len(counts) * MEMORY_BUDGET // size)
            self.rows = np.sort(np.random.default_rng([seeds[0], 3]).choice(len(counts), kept, replace=False))
            part, words = counts.batch(self.rows)
            self.sample = SparseCounts(part.starts, words[part.words], part.weights, counts.width)
        self.boosts = boosts = factors.boosts
        if boosts is not None:  # they are in tokens of the whole corpus
            boosts = boosts._replace(amounts=boosts.amounts * len(self.sample) / factors.documents)
        self.chains = factors.backend.chains(self.sample, topics, seeds, device, boosts)
        self.alpha, self.eta = alpha.repeat(len(seeds), 1), alpha.new_full((len(seeds),), eta)
        self.backend, self.done, self.summed = factors.backend, 0, 0

    def sweep(self) -> None:
        self.chains.sweep(self.done, self.alpha, self.eta, self.schedule.temperature, momentum=True)
        self.after_sweep()

    def after_sweep(self) -> None:
        self.done += 1
        sweeps = self.schedule.sweeps
        if self.is_searching and self.done == _CHECKED_SWEEP <= sweeps / 2:
            for chain in filter(self._has_stalled, range(len(self.seeds))):
                self.deal(chain, word_affinities(self.sample, self.topics, self.seeds[chain]))
                self._anchor(chain)
        if (
            self.is_searching
            and self.topics <= MANY_TOPICS  # with more, too few documents are read to tell which are spare
            and self.done > _CHECKED_SWEEP
            and self.done in (round(share * self.schedule.search * sweeps) for share in _MOVES)
        ):
            self.is_searching = sum(map(self._split_and_merge, range(len(self.seeds)))) > 0
        # Learned from random counts, α would grow and keep them random.
        is_due = self.done > min(_CHECKED_SWEEP, sweeps / 4) and self.done % min(_LEARN_EVERY, sweeps) == 0
        if self.learned and is_due:
            for chain in range(len(self.seeds)):
                self._learn(chain)
        if self.done > sweeps * self.schedule.search:
            self.chains.accumulate()
            self.summed += 1

    def begin_from(self, chain: int, counts: Tensor) -> None:
        """From (topics, words) counts. If they are too few, the largest are halved and the search goes on."""
        self.is_searching, generator = (
            len(counts) < self.topics,
            torch.Generator().manual_seed(self.seeds[chain]),
        )
        while len(counts) < self.topics:
            largest = counts.sum(1).argsort(descending=True, stable=True)[: self.topics - len(counts)]
            parts = counts[largest] * torch.rand(len(largest), counts.shape[1], generator=generator)
            counts = torch.cat([counts.index_add(0, largest, -parts), parts])
        self.deal(chain, counts.T)
        self._anchor(chain)

    def deal(self, chain: int, affinities: Tensor) -> None:
        """Deal each word's tokens to the topics in proportion to its row."""
        words, shares = self.chains.tokens(chain).word, (affinities + 1e-20).cumsum(1).contiguous()
        choices = torch.searchsorted(shares, shares[:, -1:] * (torch.arange(16).to(shares) + 0.5) / 16)
        picks = np.random.default_rng([self.seeds[chain], 5]).integers(16, size=len(words), dtype=np.int32)
        self.chains.deal(chain, choices.to(words)[words, torch.from_numpy(picks).to(words.device)])

    def estimate(self, chain: int = 0) -> tuple[Tensor, Tensor]:
        """Expected counts, (words, topics), and γ."""
        chains = self.chains
        tables = chains.sums(chain) if self.summed else (chains.by_word[chain], chains.by_document[chain])
        by_word, by_document = (
            # Fractional counts can round to just under zero.
            table.float().clamp(min=0).div_(max(self.summed, 1))
            for table in tables
        )
        gamma = by_document.add_(self.alpha[chain].to(by_document))
        if self.sample is not self.counts:
            gamma = self.counts.even_gamma(self.alpha[chain]).to(gamma)
            gamma[self.rows] = by_document
        return by_word.mul_(len(self.counts) / len(self.sample)), gamma

    def state(self) -> Record:
        plain = {name: getattr(self, name) for name in _SAVED}
        return plain | {"arrays": self.chains.state()}

    def restore(self, state: Record) -> None:
        vars(self).update({name: state[name] for name in _SAVED if name in state})
        self.chains.restore(state["arrays"])

    def _split_and_merge(self, chain: int) -> bool:
        """Whether any topic was spare."""
        tables = self.chains.by_word[chain], self.chains.by_document[chain]
        joins, usual = cheap_joins(*tables, kept=[] if self.boosts is None else self.boosts.topics.tolist())
        if (
            joins
            and (
                topics := rearranged(
                    self.backend,
                    self.chains.tokens(chain),
                    tables,
                    joins,
                    usual,
                    self.seeds[chain] + self.done,
                )
            )
            is not None
        ):
            self.chains.deal(chain, topics)
        self._anchor(chain)
        return bool(joins)

    def _anchor(self, chain: int) -> None:
        """Give each name to the topic that has its keywords."""
        if self.boosts is not None:
            order, topics = (
                anchoring_order(self.chains.by_word[chain], self.boosts),
                self.chains.tokens(chain).topic,
            )
            if (order != np.arange(self.topics)).any():
                self.chains.deal(chain, torch.from_numpy(order.argsort()).to(topics)[topics])

    def _learn(self, chain: int) -> None:
        if "alpha" in self.learned:
            self.alpha[chain] = learned_alpha(
                self.chains.by_document[chain], self.alpha[chain], self.done // _LEARN_EVERY
            )
        if "eta" in self.learned:
            self.eta[chain] = learned_eta(self.chains.by_word[chain], float(self.eta[chain]))

    def _has_stalled(self, chain: int) -> bool:
        """A small corpus gains little only if it has little to give."""
        is_wide = min(len(self.sample), self.sample.width) > 10 * self.topics
        is_large = len(self.chains.tokens(chain).word) >= _FEWEST_TOKENS
        return bool(is_wide) and is_large and self._gain(chain) < _STALLED_GAIN

    def _gain(self, chain: int) -> float:
        """How much better than word frequencies the other tokens predict a token, in nats. From a sample."""
        by_word, eta, tokens = self.chains.by_word[chain], float(self.eta[chain]), self.chains.tokens(chain)
        document, word, weight, topic = (
            part[:: max(1, len(part) * max(self.topics, 50) // 400_000)] for part in tokens
        )
        own = torch.eye(self.topics).to(by_word)[topic] * weight[:, None]
        words, totals = by_word[word] - own + eta, by_word.sum(0) + eta * len(by_word)
        proportions = self.chains.by_document[chain][document] - own + self.alpha[chain].to(own)
        predicted = (words / totals * proportions).sum(1) / proportions.sum(1)
        return float((predicted * totals.sum() / words.sum(1)).clamp(min=1e-30).log().mean())
