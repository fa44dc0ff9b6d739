"""A corpus's counts as the kernels read them."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from torchmep.corpus import Corpus
from torchmep.errors import InputError

LOCAL_STEPS = 100  # at most, for one document's γ
MAX_TOKENS = 1e12  # the float32 digamma overflows above it
_views: "weakref.WeakKeyDictionary[Corpus, Documents]" = weakref.WeakKeyDictionary()
_rearranged: "weakref.WeakKeyDictionary[Corpus, Corpus]" = weakref.WeakKeyDictionary()


def require_corpus(corpus: Any) -> None:
    if not isinstance(corpus, Corpus):
        raise InputError(
            f"LDA needs a Corpus, not {type(corpus).__name__}; use Corpus.from_texts or Corpus.from_counts"
        )


class Documents:
    """A CSR matrix with fixed index types, so that kernels compile once, and buffers that live as long."""

    def __init__(self, matrix: csr_matrix) -> None:
        self.matrix = matrix
        self.starts = matrix.indptr.astype(np.int64)
        self.padded_words = np.zeros(matrix.nnz + 3, np.int32)  # a kernel reads words four at a time
        self.words = self.padded_words[: matrix.nnz]
        self.words[:] = matrix.indices
        self.longest = int(np.diff(self.starts).max(initial=0))
        self.cache: dict[Any, Any] = {}

    @classmethod
    def of(cls, corpus: Corpus) -> "Documents":
        if corpus not in _views:
            if corpus.tokens > MAX_TOKENS:
                raise InputError(f"the counts sum to more than {MAX_TOKENS:g}; scale them down")
            _views[corpus] = cls(corpus.counts)
        return _views[corpus]

    @staticmethod
    def rearranged(corpus: Corpus, vocabulary: list[str]) -> Corpus:
        """`corpus.with_vocabulary`, remembered, so that a loop of steps pays for it once."""
        if corpus.vocabulary is vocabulary or corpus.vocabulary == vocabulary:
            return corpus
        known = _rearranged.get(corpus)
        if known is None or known.vocabulary != vocabulary:
            known = _rearranged[corpus] = corpus.with_vocabulary(vocabulary)
        return known

    def __len__(self) -> int:
        return self.matrix.shape[0]

    @cached_property
    def lengths(self) -> NDArray[np.float64]:
        return np.asarray(self.matrix.sum(axis=1), np.float64).ravel()

    def even_gamma(self, topics: int, alpha: float) -> torch.Tensor:
        """Each document's tokens spread evenly over the topics."""
        return torch.from_numpy(
            np.repeat((self.lengths / topics + alpha).astype(np.float32)[:, None], topics, 1)
        )

    def counts(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        if dtype not in self.cache:
            self.cache[dtype] = self.matrix.data.astype(dtype)
        return self.cache[dtype]

    @contextmanager
    def borrow(self, kind: type, *shape: Any) -> Iterator[Any]:
        """A `kind(self, *shape)` that no other thread is using. Fresh pages cost as much as an update."""
        idle = self.cache.setdefault((kind, *shape), [])
        try:
            workspace = idle.pop()
        except IndexError:
            workspace = kind(self, *shape)
        yield workspace
        idle.append(workspace)

    def batch(self, rows: NDArray[np.integer[Any]]) -> tuple[Self, NDArray[np.int64]]:
        """Those documents over only the words that they use, and those words."""
        chosen = self.matrix[rows]
        used = np.zeros(chosen.shape[1], bool)
        used[chosen.indices] = True
        words = np.flatnonzero(used)
        renumber = np.empty(len(used), np.int32)
        renumber[words] = np.arange(len(words))
        arrays = chosen.data, renumber.take(chosen.indices), chosen.indptr
        return type(self)(csr_matrix(arrays, shape=(len(rows), len(words)))), words
