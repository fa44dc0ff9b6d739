"""Which topics go together, and a map of them."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path

from torchmep.corpus import Corpus
from torchmep.models.topic.model import TopicModel, require_topic_model
from torchmep.models.topic.topics import Array, Topics

MOST_PLACED = 300  # the largest topics
_MOST_DOCUMENTS = 20_000
_NEAREST, _LEAST_LINK, _STEPS = 2, 0.025, 80


@dataclass(frozen=True, kw_only=True)
class TopicMap:
    similarities: Array  # (topics, topics), of their words: 1 if equal, and about 0 if unrelated
    # Likewise: how much two topics share documents, as a multiple of what their sizes alone give. None without any.
    together: Array | None
    links: list[tuple[int, int]]  # from each topic to its two nearest, if they are near at all
    positions: Array  # (topics, 2), from 0 to 1; NaN for all but the 300 largest topics


def topic_map(model: TopicModel, corpus: Corpus | None = None) -> TopicMap:
    """Which topics share documents, which share words, and places on a map that keep neighbours close.

    Args:
        model: Any topic model.
        corpus: With it, the map goes by shared documents. Otherwise it goes by shared words.

    Example:
        >>> torchmep.topic_map(model, corpus).positions.shape == (model.topics, 2)
        True
    """
    require_topic_model(model)
    if corpus is None:
        return map_of(model.as_topics(), None)
    corpus = model.matched(corpus.resident())
    return map_of(model.as_topics(), model.transform(corpus)[corpus.counts.getnnz(axis=1) > 0])


def map_of(topics: Topics, proportions: Array | None) -> TopicMap:
    """The proportions are those of documents that have words."""
    similarities = topics.similarities(topics)
    together = None if proportions is None or not len(proportions) else _together(proportions)
    placed = np.sort(np.argsort(-topics.shares(), kind="stable")[:MOST_PLACED])
    nearness = (similarities if together is None else (together - 1) / (together + 1))[np.ix_(placed, placed)]
    np.fill_diagonal(nearness, -1)
    is_linked = np.zeros(nearness.shape, bool)
    np.put_along_axis(is_linked, np.argsort(-nearness, axis=1, kind="stable")[:, :_NEAREST], True, axis=1)
    is_linked = np.triu((is_linked | is_linked.T) & (nearness >= _LEAST_LINK), 1)
    positions = np.full((len(topics), 2), np.nan)
    positions[placed] = _layout(nearness, is_linked)
    return TopicMap(
        similarities=similarities,
        together=together,
        links=[(first, second) for first, second in placed[np.argwhere(is_linked)].tolist()],
        positions=positions,
    )


def _together(proportions: Array) -> Array:
    """Σ θ_j θ_k over its value under a Dirichlet. Most correlations would be negative, since shares sum to 1."""
    rows = torch.from_numpy(proportions[:: len(proportions) // _MOST_DOCUMENTS + 1].astype(np.float32))
    found, expected = (rows.T @ rows).double().numpy(), rows.mean(0).outer(rows.mean(0)).double().numpy()
    for products in found, expected:
        np.fill_diagonal(products, 0)
        products /= products.sum() + 1e-30
    return found / (expected + 1e-30)


def _layout(nearness: Array, is_linked: NDArray[np.bool_]) -> Array:
    """Stress majorisation on distances along the links, which spreads topics out where plain scaling heaps them."""
    if len(nearness) == 1:
        return np.full((1, 2), 0.5)
    lengths = 1.2 - nearness.clip(-0.2, 0.6)
    is_joined = is_linked | (minimum_spanning_tree(2 - nearness).toarray() > 0)
    wanted = shortest_path(lengths * is_joined, directed=False) ** 0.75
    squares = wanted**2
    centred = squares - squares.mean(0) - squares.mean(1)[:, None] + squares.mean()
    values, vectors = np.linalg.eigh(-centred / 2)
    start = vectors[:, [-1, -2]] * np.sqrt(values[[-1, -2]].clip(0))
    start *= np.where(start[0] > 0, -1, 1)  # an eigenvector's sign depends on the machine
    places = start @ [1, 1j] + 0.05 * np.exp(2.4j * np.arange(len(start)))  # no two on one spot
    weights = (1 - np.eye(len(places))) / np.maximum(squares, 1e-9)
    pulls, solver = weights * wanted, np.linalg.inv(np.diag(weights.sum(1)) - weights + 1)
    for _ in range(_STEPS):
        ratios = pulls / np.maximum(np.abs(places[:, None] - places), 1e-9)
        places = solver @ (ratios.sum(1) * places - ratios @ places)
    plane = np.column_stack([places.real, places.imag])
    return (plane - plane.min(0)) / np.maximum(np.ptp(plane, axis=0), 1e-9)
