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
from torchmep.kernels.jit import kernel

LOCAL_STEPS = 100  # at most, for one document's γ
MAX_TOKENS = 1e12  # the float32 digamma overflows above it
_views: "weakref.WeakKeyDictionary[Corpus, Documents]" = weakref.WeakKeyDictionary()
_rearranged: "weakref.WeakKeyDictionary[Corpus, Corpus]" = weakref.WeakKeyDictionary()


def require_corpus(corpus: Any) -> None:
    if not isinstance(corpus, Corpus):
        raise InputError(
            f"LDA needs a Corpus, not {type(corpus).__name__}; use Corpus.read, from_texts or from_counts"
        )


class Documents:
    """A CSR matrix with fixed index types, so that kernels compile once, and buffers that live as long."""

    def __init__(self, starts: NDArray[Any], words: NDArray[Any], weights: NDArray[Any], width: int) -> None:
        self.starts = starts.astype(np.int64)
        self.padded_words = np.zeros(len(words) + 3, np.int32)  # a kernel reads words four at a time
        self.words = self.padded_words[: len(words)]
        self.words[:] = words
        self.weights = weights  # the counts, in the corpus's type
        self.width = width
        self.longest = int((self.starts[1:] - self.starts[:-1]).max(initial=0))
        self.cache: dict[Any, Any] = {}

    @classmethod
    def from_matrix(cls, matrix: csr_matrix) -> Self:
        return cls(matrix.indptr, matrix.indices, matrix.data, matrix.shape[1])

    @classmethod
    def of(cls, corpus: Corpus) -> "Documents":
        if corpus not in _views:
            if corpus.tokens > MAX_TOKENS:
                raise InputError(f"the counts sum to more than {MAX_TOKENS:g}; scale them down")
            _views[corpus] = cls.from_matrix(corpus.counts)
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
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> NDArray[np.float64]:
        lengths = np.empty(len(self))
        _sum_runs(self.starts, self.counts(np.dtype(np.float32)), lengths)
        return lengths

    def even_gamma(self, topics: int, alpha: float) -> torch.Tensor:
        """Each document's tokens spread evenly over the topics."""
        return torch.from_numpy(
            np.repeat((self.lengths / topics + alpha).astype(np.float32)[:, None], topics, 1)
        )

    def counts(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        if dtype not in self.cache:
            self.cache[dtype] = self.weights.astype(dtype)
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

    def batch(
        self, rows: NDArray[np.int64], numbering: "Numbering | None" = None
    ) -> tuple[Self, NDArray[np.int64]]:
        """Those documents over only the words that they use, and those words."""
        starts = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(self.starts[rows + 1] - self.starts[rows], out=starts[1:])
        entries, renumbered, words = np.empty((3, starts[-1]), np.int64)
        numbers = (numbering or Numbering(self.width)).numbers
        used = _gather(self.starts, self.words, rows, numbers, entries, renumbered, words)
        return type(self)(starts, renumbered, self.weights.take(entries), used), words[:used]


class Numbering:
    """Scratch space for `Documents.batch`. Kept between batches, it spares each the size of the vocabulary."""

    def __init__(self, width: int) -> None:
        self.numbers = np.full(width, -1, np.int32)


@kernel
def _gather(
    starts: Any, words: Any, rows: Any, numbers: Any, entries: Any, renumbered: Any, used: Any
) -> int:
    """Number the rows' words as they first appear. `numbers` is all −1, before and after."""
    at = count = 0
    for row in rows:
        for entry in range(starts[row], starts[row + 1]):
            word = used[count] = words[entry]
            is_new = numbers[word] < 0
            numbers[word] = count if is_new else numbers[word]
            entries[at], renumbered[at] = entry, numbers[word]
            at, count = at + 1, count + is_new
    for word in used[:count]:
        numbers[word] = -1
    return count


@kernel
def _sum_runs(starts: Any, values: Any, sums: Any) -> None:
    for run in range(len(sums)):
        total = 0.0
        for entry in range(starts[run], starts[run + 1]):
            total += values[entry]
        sums[run] = total
