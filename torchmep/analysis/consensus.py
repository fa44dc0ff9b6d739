"""The K topics on which many chains agree.

All the chains' topics are pooled. Each is blended with its near neighbours, which gives a candidate. K candidates
are chosen so that the pooled topics, each counted by the fourth power of its similarity to the nearest chosen one,
sum highest. So a theme is chosen once however many chains have it, and a weak one gives way to one that more found.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from torchmep.models.topic.topics import Array, Topics

_POWER = 4
_UNRELATED = 0.15  # smaller similarities are taken as 0, which keeps the work linear in the number of pairs that matter
_ROWS = 1024  # of similarities at a time
_ROUNDS = 5
_DRAWS = 24


class Pool:
    """The topics of several chains over the same words."""

    def __init__(self, chains: Sequence[Topics]) -> None:
        self.size, self.chains = len(chains[0]), len(chains)
        self.topics = Topics(
            torch.cat([chain.counts for chain in chains]), chains[0].vocabulary, chains[0].named
        )
        blocks = (
            Topics(counts, self.topics.vocabulary).similarities(self.topics, self.topics.common)
            for counts in self.topics.counts.split(_ROWS)
        )
        similarities = sparse.vstack([sparse.csr_array(block * (block > _UNRELATED)) for block in blocks])
        self.similarities = sparse.csr_array(similarities + 1e-3 * sparse.eye_array(len(self.topics)))

    def consensus(self) -> Topics:
        return self._blended(_blends(self.similarities, self.size), slice(None))

    def of_parts(self) -> list[Topics]:
        """For each draw, the consensus of a random third of the chains."""
        return [self._blended(weights, rows) for rows, _, weights in self._parts()]

    def found_by_parts(self, topics: Topics) -> Array:
        """(draws, topics): each topic's similarity to its partner in each of `of_parts`."""
        to_pool, found = topics.similarities(self.topics, self.topics.common), []
        for rows, among, weights in self._parts():
            similarities = (weights @ to_pool[:, rows].T).T / _lengths(weights, weights @ among)
            found.append(similarities[linear_sum_assignment(similarities, maximize=True)])
        return np.array(found)

    def _parts(self) -> Iterator[tuple[Any, sparse.csr_array, sparse.csr_array]]:
        """Each draw's pooled topics, their similarities, and their weights in its consensus."""
        random, chains = np.random.default_rng(0), math.ceil(self.chains / 3)
        for _ in range(_DRAWS):
            rows = (random.permutation(self.chains)[:chains, None] * self.size + np.arange(self.size)).ravel()
            among = self.similarities[rows][:, rows]
            yield rows, among, _blends(among, self.size)

    def _blended(self, weights: sparse.csr_array, rows: Any) -> Topics:
        counts = (weights @ self.topics.counts.numpy()[rows]) / weights.sum(1)[:, None]
        return Topics(torch.from_numpy(counts).float(), self.topics.vocabulary, self.topics.named)


def _lengths(weights: sparse.csr_array, products: sparse.csr_array) -> Array:
    """Of the blends, as vectors. One of topics with little of their own is not scaled up to full length."""
    return np.maximum(np.sqrt(weights.multiply(products).sum(1)), 0.5 * weights.sum(1))


def _closeness(weights: sparse.csr_array, similarities: sparse.csr_array) -> sparse.csr_array:
    """(blends, pooled topics)"""
    products = weights @ similarities
    return sparse.csr_array(sparse.diags_array(1 / _lengths(weights, products)) @ products).power(_POWER)


def _blends(similarities: sparse.csr_array, size: int) -> sparse.csr_array:
    """(size, pooled topics): each pooled topic's weight in the one consensus topic that it belongs to."""
    candidates = similarities.power(_POWER)
    weights = candidates[_chosen(_closeness(candidates, similarities), size)]
    for _ in range(_ROUNDS):
        closeness = _closeness(weights, similarities).toarray()
        columns = np.arange(closeness.shape[1])
        members = sparse.csr_array((closeness.max(0), (closeness.argmax(0), columns)), closeness.shape)
        weights = members + sparse.diags_array((members.sum(1) <= 0).astype(float)) @ weights
    return sparse.csr_array(weights)


def _chosen(closeness: sparse.csr_array, size: int) -> NDArray[np.int64]:
    """Greedily, and then by swapping one chosen candidate for another while that gains."""
    entries, (candidates, pooled) = closeness.tocoo(), closeness.shape
    rows, columns, values = entries.row, entries.col, entries.data
    chosen, covered = np.zeros(size, np.int64), np.zeros((size + 1, pooled))

    def gains_over(level: Array) -> Array:
        return np.maximum(values - level[columns], 0)

    def choose(place: int, candidate: int) -> None:
        span = slice(*closeness.indptr[candidate : candidate + 2])
        chosen[place], covered[place] = candidate, 0
        covered[place, closeness.indices[span]] = closeness.data[span]

    best = np.zeros(pooled)
    for place in range(size):
        gains = np.bincount(rows, gains_over(best), candidates)
        gains[chosen[:place]] = -1
        choose(place, int(gains.argmax()))
        best = np.maximum(best, covered[place])
    for _ in range(size):
        nearest, (second, best) = covered[:size].argmax(0), np.partition(covered, -2, axis=0)[-2:]
        kept, freed = gains_over(best), gains_over(second)
        cells = rows.astype(np.int64) * size + nearest[columns]
        swaps = np.bincount(cells, freed - kept, candidates * size).reshape(candidates, size)
        swaps += np.bincount(rows, kept, candidates)[:, None] - np.bincount(nearest, best - second, size)
        swaps[chosen] = 0
        if swaps.max() < 1e-3:
            break
        candidate, place = divmod(int(swaps.argmax()), size)
        choose(place, candidate)
    return chosen
