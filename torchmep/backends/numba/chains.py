"""Gibbs chains on the CPU. Several chains take a thread each; a lone one spreads its blocks over the threads."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchmep.backends.counts import SparseCounts, draws
from torchmep.backends.numba.gibbs import NOISE_SIZE, TOKEN, SweepScratch, count, draw_topics, lay_out
from torchmep.backends.numba.momentum import Momentum
from torchmep.backends.numba.simd import aligned_zeros, unrolling
from torchmep.backends.protocol import Boosts, Tokens
from torchmep.core.threads import thread_map


class _Chain:
    """Documents and words are each cut into `parts`. Blocks that share neither run side by side, and the
    cut depends on the corpus alone, so the chain is the same on any number of threads.
    """

    def __init__(self, counts: SparseCounts, topics: int, seed: int, boosts: Boosts | None) -> None:
        self.topics, self.seed, self.boosts = topics, seed, boosts
        rows = counts.rows(np.dtype(np.float32))
        repeats = draws(rows.counts)
        size = int(repeats.sum())
        self.parts = 1 if size < 100_000 else 2 if size < 1_000_000 else 4 if size < 4_000_000 else 8
        word_parts = np.bincount(counts.words % self.parts, repeats, self.parts).astype(np.int64)
        edges = np.concatenate([[0], word_parts.cumsum()])

        random = np.random.default_rng([seed, 0])
        self.tokens = np.empty(size, TOKEN)
        lay_out(rows, repeats, edges[:-1].copy(), self.tokens)
        self.tables = tuple(
            aligned_zeros(height, topics, np.float32) for height in (counts.width, len(counts))
        )
        self.totals = np.zeros(self.tables[0].shape[1])
        self.deal(random.integers(topics, size=size, dtype=np.int32))
        self.sums = [np.zeros_like(table) for table in self.tables]
        self.momenta = [Momentum(table) for table in self.tables]

        shares = np.linspace(0, len(counts.words), self.parts + 1)[1:-1]
        cuts = [0, *np.searchsorted(counts.starts, shares), len(counts)]
        self.blocks = [
            start + np.searchsorted(self.tokens["document"][start:stop], cuts)
            for start, stop in pairwise(edges)
        ]
        self.scratch = [SweepScratch.of(topics) for _ in range(self.parts)]
        self.alpha = aligned_zeros(1, topics, np.float32)[0]
        waits = random.standard_exponential(NOISE_SIZE + len(self.totals), np.float32)
        self.waits = np.maximum(waits, np.float32(1e-9))
        self.noise: dict[float, NDArray[Any]] = {}  # for the last temperature

    def deal(self, topics: NDArray[Any]) -> None:
        for table in self.tables:
            table[:] = 0
        count(self.tokens, np.ascontiguousarray(topics, np.int32), *self.tables)
        self.totals[:] = self.tables[0].sum(0, dtype=np.float64)

    def sweep(self, number: int, alpha: NDArray[Any], eta: float, temperature: float, momentum: bool) -> None:
        if temperature not in self.noise:
            self.noise = {temperature: self.waits**-temperature}
        self.alpha[:] = alpha[0]  # the padding's odds must be positive too
        self.alpha[: self.topics] = alpha
        momenta = self.momenta if momentum else []
        gained, _ = [table.run_ahead() for table in momenta] or (0, 0)
        self.totals += gained
        self._boost(1)
        seeds = np.random.default_rng([self.seed, 1, number]).integers(2**62, size=(self.parts, self.parts))
        noise, unrolled = self.noise[temperature], unrolling(self.topics, np.float32)
        for offset in range(self.parts):

            def run(part: int, offset: int = offset) -> NDArray[np.float32]:
                edges, scratch = self.blocks[(part + offset) % self.parts], self.scratch[part]
                scratch.totals[:], scratch.change[:] = (
                    np.maximum(self.totals, 0) + eta * len(self.tables[0]),
                    0,
                )
                tokens, priors = self.tokens[edges[part] : edges[part + 1]], (self.alpha, eta)
                draw_topics(
                    tokens, self.tables, self.topics, priors, scratch, noise, seeds[part, offset], unrolled
                )
                return scratch.change

            for change in thread_map(run, range(self.parts)):
                self.totals += change
        self._boost(-1)
        self.totals -= gained
        for table in momenta:
            table.fall_back()

    def _boost(self, sign: int) -> None:
        if self.boosts:
            topics, words, amounts = (part.numpy() for part in self.boosts)
            np.add.at(self.tables[0], (words, topics), sign * amounts)
            np.add.at(self.totals, topics, sign * amounts)

    def accumulate(self) -> None:
        for running, table in zip(self.sums, self.tables, strict=True):
            running += table

    def unpadded(self, tables: Sequence[NDArray[Any]]) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(tables[0][:, : self.topics]), torch.from_numpy(tables[1][:, : self.topics])


class NumbaChains:
    def __init__(
        self, counts: SparseCounts, topics: int, seeds: Sequence[int], boosts: Boosts | None
    ) -> None:
        self.chains = thread_map(lambda seed: _Chain(counts, topics, seed, boosts), seeds)
        self.by_word, self.by_document = zip(
            *(chain.unpadded(chain.tables) for chain in self.chains), strict=True
        )

    def sweep(self, number: int, alpha: Tensor, eta: Tensor, temperature: float, momentum: bool) -> None:
        alphas, etas = alpha.numpy(), eta.tolist()
        thread_map(
            lambda chain: self.chains[chain].sweep(number, alphas[chain], etas[chain], temperature, momentum),
            range(len(self.chains)),
        )

    def accumulate(self) -> None:
        thread_map(_Chain.accumulate, self.chains)

    def sums(self, chain: int) -> tuple[Tensor, Tensor]:
        return self.chains[chain].unpadded(self.chains[chain].sums)

    def tokens(self, chain: int) -> Tokens:
        return Tokens(*(torch.from_numpy(self.chains[chain].tokens[field]) for field in Tokens._fields))

    def deal(self, chain: int, topics: Tensor) -> None:
        self.chains[chain].deal(topics.numpy())

    def state(self) -> list[Any]:
        return [
            array
            for chain in self.chains
            for array in (chain.tokens["topic"], chain.totals, *chain.tables, *chain.sums)
            + tuple(momentum.previous for momentum in chain.momenta)
        ]
