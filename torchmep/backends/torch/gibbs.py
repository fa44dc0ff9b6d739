"""Collapsed Gibbs sweeps in plain torch. A group of tokens draws against fixed counts, and only then do they move."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchmep.backends.counts import SparseCounts, draws
from torchmep.backends.protocol import FEWEST_TOKENS, MOMENTUM, Boosts, Tokens

_GROUPS = 8  # neighbours fall into different ones; with a single group, fits predict 1 to 3% worse
_CHUNK = 1 << 24  # numbers in one (tokens, topics) block


class TorchChains:
    def __init__(
        self,
        counts: SparseCounts,
        topics: int,
        seeds: Sequence[int],
        device: Any,
        boosts: Boosts | None = None,
    ) -> None:
        starts, words, weights, repeats = (
            torch.tensor(array, device=device)
            for array in (counts.starts, counts.words, counts.weights, draws(counts.weights))
        )
        entries = torch.repeat_interleave(repeats.long())
        groups = [entries[group::_GROUPS] for group in range(_GROUPS)]
        self.sizes, entries = [len(group) for group in groups], torch.cat(groups)
        self.documents, self.words = torch.repeat_interleave(starts.diff()).int()[entries], words[entries]
        # On this grid every sum is exact, so the order of a GPU's additions cannot change the chain.
        most = float(weights.sum(dtype=torch.float64)) + (float(boosts.amounts.sum()) if boosts else 0)
        self.grid = grid = 2.0 ** (math.frexp(most)[1] - 52)
        self.weights = ((weights.double() / repeats / grid).round() * grid)[entries]

        self.boosts = boosts and Boosts(*(part.to(device) for part in boosts))
        self.seeds, self.generator = list(seeds), torch.Generator(device)
        self.topics = words.new_empty(len(seeds), len(entries))
        self.heights = [counts.width, len(counts)]  # a chain's table has the words, then the documents
        self.tables, self.previous, self.totals = (
            self.weights.new_zeros(len(seeds), sum(self.heights), topics) for _ in range(3)
        )
        self.by_word, self.by_document = (part.unbind() for part in self.tables.split(self.heights, 1))
        for chain in range(len(seeds)):
            generator = self._seeded(chain, 0)
            self.deal(chain, torch.randint(topics, entries.shape, generator=generator, device=device))

    def sweep(self, number: int, alpha: Tensor, eta: Tensor, temperature: float, momentum: bool) -> None:
        for chain, topics in enumerate(self.topics):
            levels = torch.rand(topics.shape, generator=self._seeded(chain, 1 + number), device=topics.device)
            leads = (self._lead(self.tables[chain], self.previous[chain]) * momentum).split(self.heights)
            bases = leads[0] + float(eta[chain]), leads[1] + alpha[chain].to(leads[1])
            if self.boosts:
                bases[0].index_put_(
                    (self.boosts.words, self.boosts.topics), self.boosts.amounts, accumulate=True
                )
            columns = self.documents, self.words, self.weights, topics, levels
            for *group, group_levels in zip(*(column.split(self.sizes) for column in columns), strict=True):
                tokens = Tokens(*group)
                shown = (self.by_word[chain] + bases[0]).float(), (self.by_document[chain] + bases[1]).float()
                drawn = _draw(tokens, *shown, group_levels, temperature)
                self._count(chain, tokens, -1)
                tokens.topic.copy_(drawn)
                self._count(chain, tokens, 1)

    def accumulate(self) -> None:
        self.totals += self.tables

    def sums(self, chain: int) -> tuple[Tensor, Tensor]:
        by_word, by_document = self.totals[chain].split(self.heights)
        return by_word, by_document

    def tokens(self, chain: int) -> Tokens:
        return Tokens(self.documents, self.words, self.weights, self.topics[chain])

    def deal(self, chain: int, topics: Tensor) -> None:
        self.topics[chain], self.tables[chain] = topics, 0
        self._count(chain, self.tokens(chain), 1)

    def state(self) -> list[Any]:
        return [self.topics, self.tables, self.totals, self.previous]

    def restore(self, state: list[Any]) -> None:
        for tensor, saved in zip(self.state(), state, strict=True):
            tensor[...] = saved

    def _key(self, chain: int, stream: int) -> int:
        return int(np.random.default_rng([self.seeds[chain], stream]).integers(2**63))

    def _seeded(self, chain: int, stream: int) -> torch.Generator:
        return self.generator.manual_seed(self._key(chain, stream))

    def _count(self, chain: int, tokens: Tokens, sign: int) -> None:
        for table, rows in (self.by_word[chain], tokens.word), (self.by_document[chain], tokens.document):
            cells = rows.long() * table.shape[1] + tokens.topic
            table.view(-1).index_add_(0, cells, tokens.weight, alpha=sign)

    @staticmethod
    def _lead(table: Tensor, previous: Tensor) -> Tensor:
        lead = MOMENTUM * (table - previous) * table.minimum(previous) / (table.maximum(previous) + 1)
        previous.copy_(table)
        return lead * (table.sum(-1, keepdim=True) >= FEWEST_TOKENS)


def _draw(tokens: Tokens, by_word: Tensor, by_document: Tensor, levels: Tensor, temperature: float) -> Tensor:
    """The tables hold the priors too."""
    drawn, totals, size = torch.empty_like(tokens.topic), by_word.sum(0), max(1, _CHUNK // by_word.shape[1])
    for chunk in (slice(start, start + size) for start in range(0, len(drawn), size)):
        own = tokens.topic[chunk, None].long(), -tokens.weight[chunk, None].float()
        odds = by_word[tokens.word[chunk]].scatter_add_(1, *own).clamp_(min=1e-15)
        odds *= by_document[tokens.document[chunk]].scatter_add_(1, *own).clamp_(min=1e-15)
        running = odds.div_(totals).pow_(1 / temperature).cumsum_(1)
        drawn[chunk] = (running[:, :-1] < levels[chunk, None] * running[:, -1:]).sum(1)
    return drawn
