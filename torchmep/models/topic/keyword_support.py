"""Whether a corpus bears out a name. The prior gives any keywords a topic, so the fit alone cannot tell.

Keywords belong together if the documents with one of them resemble, in their other words, different documents that
have another, and if they share documents. That takes no model. The named topic must then also be the theme
that those documents share.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from torchmep.corpus import Corpus
from torchmep.models.topic.keywords import Keywords, Support
from torchmep.models.topic.topics import Array

_MOST_TOKENS, _MOST_DOCUMENTS = 60_000, 1200  # that are compared, for one topic


def weigh_keywords(model: Any, corpus: Corpus) -> None:
    """Judge each named topic of a new fit, and name it accordingly, in place."""
    sample, topics = corpus.resident(), list(model.keywords.topics)
    counts, fitted = (
        sample.counts[np.unique(sample.originals)],
        model.expected_counts().cpu().double().numpy(),
    )
    column = {word: place for place, word in enumerate(sample.vocabulary)}
    frequencies = (np.bincount(counts.indices, counts.data, counts.shape[1]) + 1e-9) / counts.sum(dtype=float)
    for number, topic in model.keywords.named().items():
        support = _support(counts, frequencies, [column[word] for word in topic.words], fitted[number])
        topics[number] = replace(topic, support=support)
    model.keywords = Keywords(tuple(topics))
    model.given_names = model.keywords.earned_names()


def _support(counts: csr_matrix, frequencies: Array, keywords: list[int], topic: Array) -> Support:
    hits, all_lengths = counts[:, keywords].astype(np.float64).tocsc(), np.ravel(counts.sum(axis=1))
    rows = _some_documents(hits, all_lengths)
    if len(rows) < 2:
        return Support(0, 0, 0)
    documents, scale = counts[rows].astype(np.float64), frequencies**-0.5
    scale[keywords] = scale[frequencies * all_lengths.sum() < 0.01] = 0
    lengths = np.ravel(documents.sum(axis=1))
    # Weighted by its tokens of a keyword, a document of independent words has lengths − 1 others as by chance.
    weights = hits[rows].toarray() / lengths[:, None]
    weights /= np.maximum(weights.sum(0), 1e-30)
    scaled, usual, others = (
        csr_matrix(documents.multiply(scale)),
        frequencies * scale,
        np.maximum(lengths - 1, 0),
    )
    crossed = np.outer(scaled @ usual - others * (usual @ usual) / 2, others)
    alike = (scaled @ scaled.T).toarray() - crossed - crossed.T
    np.fill_diagonal(alike, 0)

    pairs = np.ones((len(keywords),) * 2) - np.eye(len(keywords)) * (len(keywords) > 1)
    terms, products = weights @ pairs @ weights.T * alike, weights.T @ alike @ weights
    spreads = np.sqrt(2 * (weights.T**2 @ alike**2 * weights.T**2).sum(1))
    sizes = np.sqrt(np.maximum(products.diagonal(), spreads) + 1e-30)
    own = (topic / max(topic.sum(), 1e-30) - frequencies) * scale
    shared = weights.sum(1) @ (scaled @ own - others * (usual @ own))
    resemblance = terms.sum() / np.sqrt(2 * (terms**2).sum() + 1e-30)
    together = _together(hits.tocsr(), frequencies[keywords], all_lengths)
    return Support(
        evidence=float(max(resemblance, (resemblance + together) / np.sqrt(2))),
        agreement=float(((products / np.outer(sizes, sizes)).clip(-1, 1) * pairs).sum() / pairs.sum()),
        likeness=float(shared / np.sqrt(own @ own * max(products.sum(), sizes @ sizes) + 1e-30)),
    )


def _together(hits: csr_matrix, frequencies: Array, lengths: Array) -> float:
    """How much more often than chance different keywords share a document, in standard errors."""
    roots, lengths = np.sqrt(frequencies), np.maximum(lengths, 1.0)
    pairs = (hits @ (1 / roots)) ** 2 - hits.power(2) @ (1 / frequencies)
    excess = (pairs - lengths * (lengths - 1) * (roots.sum() ** 2 - frequencies.sum())) / lengths
    return float(excess.sum() / np.sqrt(excess @ excess + 1e-9))


def _some_documents(hits: Any, lengths: Array) -> np.ndarray:
    """As many for each keyword as the limits allow."""
    random, rows = np.random.default_rng(0), [np.empty(0, np.int64)]
    for having in np.split(hits.indices, hits.indptr[1:-1]) if hits.nnz else []:
        having = random.permutation(having)[: max(10, _MOST_DOCUMENTS // hits.shape[1])]
        rows.append(having[: max(10, lengths[having].cumsum().searchsorted(_MOST_TOKENS / hits.shape[1]))])
    return np.unique(np.concatenate(rows))
