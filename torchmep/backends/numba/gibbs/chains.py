"""Several chains take a thread each; a lone one spreads its tasks over the threads.

The tasks, and the random numbers of each, depend on the corpus alone. So a chain is the same on any number of threads.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from torch import Tensor

from torchmep.backends.counts import SparseCounts
from torchmep.backends.numba.gibbs.dense import DenseSweep
from torchmep.backends.numba.gibbs.layout import Grid, Index, cuts, grid_of, index_of
from torchmep.backends.numba.gibbs.sparse import SparseSweep
from torchmep.backends.numba.gibbs.state import (
    COUNT_DOCUMENTS,
    COUNT_WORDS,
    NOISE_SIZE,
    SETTINGS,
    SUM_DOCUMENTS,
    SUM_WORDS,
    TOPIC,
    WINDOW,
    Edges,
    State,
    WordBoosts,
)
from torchmep.backends.numba.simd import aligned_zeros
from torchmep.backends.protocol import MOMENTUM, Boosts, Tokens
from torchmep.core.threads import thread_map

MOST_TOPICS = TOPIC + 1
_MOST_DENSE_TOPICS = 384
_TOKENS_A_TASK, _MOST_TASKS = 16_000, 128


class _Chain:
    def __init__(self, order: Grid | Index, topics: int, seed: int, boosts: WordBoosts) -> None:
        layout = order.layout
        size, heights = len(layout.words), (len(layout.word_starts) - 1, len(layout.document_starts) - 1)
        # A dense sweep's work on the rows goes by their number, and a sparse one's by their tokens.
        tasks, row_cost = min(size // _TOKENS_A_TASK, _MOST_TASKS), size if isinstance(order, Grid) else 4
        edges = Edges(
            words=cuts(layout.word_starts, tasks, row_cost),
            documents=cuts(layout.document_starts, tasks, row_cost),
        )
        alpha, sizes = aligned_zeros(2, topics, np.float32)
        alpha[topics:] = -1
        self.state = State(
            last_topic=topics - 1,
            topics=np.empty(size, np.uint32),
            tables=tuple(aligned_zeros(height, topics, np.float32) for height in heights * 2),
            boosts=boosts,
            settings=np.zeros(1, SETTINGS),
            noise=np.empty(NOISE_SIZE + 2 * WINDOW + topics, np.float32),
            alpha=alpha,
            totals=aligned_zeros(len(edges.words) - 1, topics, np.float32),
            sizes=sizes,
        )
        sweep = (
            DenseSweep(order, self.state, edges)
            if isinstance(order, Grid)
            else SparseSweep(order, self.state, edges)
        )
        self.held, self.noise_power, self.power = sweep.held, sweep.noise_power, 0.0
        self.workers = sweep.workers
        self.saved = [self.state.topics.view(np.int32), *self.state.tables[SUM_WORDS:], *sweep.kept]
        self.topics, random = topics, np.random.default_rng([seed, 0])
        self.tables = [torch.from_numpy(table[:, :topics]) for table in self.state.tables]
        self.waits = random.standard_exponential(len(self.state.noise), np.float32).clip(min=1e-9)
        self.key = int(random.integers(2**62))
        self.deal(random.integers(topics, size=size, dtype=np.uint16))

    def deal(self, topics: NDArray[Any]) -> None:
        self.state.topics[:] = self.held(topics)
        self.workers.run("deal")
        self.is_counted = False

    def sweep(self, number: int, alpha: NDArray[Any], eta: float, temperature: float, momentum: bool) -> None:
        if self.power != (power := self.noise_power(temperature)):
            self.state.noise[:], self.power = self.waits**power, power
        self.state.alpha[: self.topics] = alpha
        self.state.settings[0] = eta, temperature, MOMENTUM * momentum, self.key + (number << 36)
        self.workers.run("sweep")
        self.is_counted = False

    def table(self, kind: int) -> Tensor:
        if not self.is_counted:
            self.workers.run("count")
            self.is_counted = True
        return self.tables[kind]


class _Tables(Sequence[Tensor]):
    """Only the chain that is asked for is counted."""

    def __init__(self, chains: list[_Chain], kind: int) -> None:
        self.chains, self.kind = chains, kind

    def __len__(self) -> int:
        return len(self.chains)

    def __getitem__(self, chain: Any) -> Any:
        return self.chains[chain].table(self.kind)


class NumbaChains:
    def __init__(
        self, counts: SparseCounts, topics: int, seeds: Sequence[int], boosts: Boosts | None
    ) -> None:
        order = grid_of(counts) if topics <= _MOST_DENSE_TOPICS else index_of(counts)
        self.layout, by_word = order.layout, _by_word(boosts, counts.width, topics)
        self.chains = thread_map(lambda seed: _Chain(order, topics, seed, by_word), seeds)
        self.by_word, self.by_document = (
            _Tables(self.chains, COUNT_WORDS),
            _Tables(self.chains, COUNT_DOCUMENTS),
        )

    def sweep(self, number: int, alpha: Tensor, eta: Tensor, temperature: float, momentum: bool) -> None:
        alphas, etas = alpha.numpy(), eta.tolist()
        thread_map(
            lambda chain: self.chains[chain].sweep(number, alphas[chain], etas[chain], temperature, momentum),
            range(len(self.chains)),
        )

    def accumulate(self) -> None:
        thread_map(lambda chain: chain.workers.run("sum"), self.chains)

    def sums(self, chain: int) -> tuple[Tensor, Tensor]:
        return self.chains[chain].tables[SUM_WORDS], self.chains[chain].tables[SUM_DOCUMENTS]

    def tokens(self, chain: int) -> Tokens:
        documents, words, weights = map(torch.from_numpy, self.layout[:3])
        topics = torch.from_numpy(self.chains[chain].state.topics.view(np.int32) & TOPIC)
        return Tokens(documents, words, weights, topics)

    def deal(self, chain: int, topics: Tensor) -> None:
        self.chains[chain].deal(topics.numpy())

    def state(self) -> list[Any]:
        return [array for chain in self.chains for array in chain.saved]

    def restore(self, state: list[Any]) -> None:
        if state[1].ndim == 1:
            state = self._from_version_1(state)
        for array, saved in zip(self.state(), state, strict=True):
            array[...] = saved
        for chain in self.chains:
            chain.is_counted = False

    def _from_version_1(self, state: list[Any]) -> list[Any]:
        """It has one chain: its topics, sorted by the words' last bits; its totals; two tables; two sums."""
        words, chain = self.layout.words, self.chains[0]
        parts = 2 ** np.searchsorted([100_000, 1_000_000, 4_000_000], len(words), side="right")
        topics = np.empty(len(words), np.int32)
        topics[np.lexsort((words, self.layout.documents, words % parts))] = state[0]
        chain.deal(topics)
        return [chain.saved[0], *state[4:6], *chain.saved[3:]]


def _by_word(boosts: Boosts | None, words: int, topics: int) -> WordBoosts:
    if boosts is None:
        return WordBoosts(np.zeros(words + 1, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))
    cells = csr_matrix(
        (boosts.amounts.numpy(), (boosts.words.numpy(), boosts.topics.numpy())), (words, topics)
    )
    return WordBoosts(
        cells.indptr.astype(np.int64), cells.indices.astype(np.int64), cells.data.astype(np.float32)
    )
