"""Document completion: see half of each document's tokens, and score the other half."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from torchmep.backends.counts import draws
from torchmep.core.threads import spans, thread_map
from torchmep.corpus import Corpus

_ENTRIES_A_PART = 30_000  # so that the temporaries stay in cache


@dataclass(frozen=True)
class Completion:
    """One split, on which any number of models over the same words can be scored."""

    seen: Corpus
    scored: csr_matrix

    @classmethod
    def of(cls, corpus: Corpus, vocabulary: list[str]) -> Self | None:
        """None where no document has two tokens."""
        counts = corpus.counts
        if not counts.nnz or (np.diff(counts.indptr).max() <= 1 and counts.data.max() <= 1):
            return None
        seen, scored = _halves(counts, vocabulary)
        return cls(Corpus(seen, corpus.vocabulary, corpus.ids, corpus.rows, corpus.named), scored)

    @property
    def tokens(self) -> float:
        return self.scored.data.sum()

    def perplexity(self, model: Any) -> float:
        return math.exp(-model.log_predictive(self) / self.tokens)

    def log_likelihood(self, proportions: NDArray[Any], by_word: NDArray[Any]) -> float:
        """`by_word` is (words, topics)."""
        entries, total, step = self.scored.tocoo(), 0.0, max(1, (1 << 16) // by_word.shape[1])
        for chunk in (slice(start, start + step) for start in range(0, entries.nnz, step)):
            probabilities = np.einsum(
                "ik,ik->i", proportions[entries.row[chunk]], by_word[entries.col[chunk]]
            )
            total += (entries.data[chunk] * np.log(probabilities)).sum()
        return total


def _scramble(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    for _ in range(2):
        numbers = (numbers ^ (numbers >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return numbers


def _halves(counts: csr_matrix, vocabulary: Sequence[str]) -> tuple[csr_matrix, csr_matrix]:
    """(seen, scored). A document's shuffle is a hash of its own words, so its company changes nothing."""
    spellings = np.array([zlib.crc32(word.encode(errors="replace")) for word in vocabulary], np.uint64)
    parts = spans(counts.shape[0], counts.nnz // _ENTRIES_A_PART)
    share = np.concatenate(thread_map(lambda rows: _scored_shares(counts[slice(*rows)], spellings), parts))
    seen, scored = (
        csr_matrix((counts.data * part, counts.indices, counts.indptr), counts.shape, copy=True)
        for part in (1 - share, share)
    )
    seen.eliminate_zeros()
    scored.eliminate_zeros()
    return seen, scored


def _scored_shares(counts: csr_matrix, spellings: NDArray[np.uint64]) -> NDArray[np.float64]:
    repeats = draws(counts.data)
    entry = np.repeat(np.arange(counts.nnz), repeats)
    firsts = np.concatenate([[0], repeats.cumsum(dtype=np.int64)])
    starts = firsts[counts.indptr]
    document = np.repeat(np.arange(counts.shape[0]), np.diff(starts))
    occurrence = (np.arange(len(entry)) - firsts[entry]).astype(np.uint64)
    tokens = _scramble(spellings[counts.indices[entry]] << np.uint64(16) | occurrence)
    contents = np.diff(np.concatenate([np.zeros(1, np.uint64), tokens.cumsum()])[starts])
    order = _scramble(tokens + contents[document]) >> np.uint64(32)
    keys = document.astype(np.uint64) << np.uint64(32) | order

    is_scored = (np.arange(len(entry)) - starts[document]) % 2 == 1
    return np.bincount(entry[keys.argsort(kind="stable")[is_scored]], minlength=counts.nnz) / repeats
