"""A corpus's counts as the kernels read them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from torchmep.core.jit import kernel

MOST_DRAWS = 32


def draws(counts: NDArray[Any]) -> NDArray[np.int32]:
    """How many topics each non-zero count draws. A larger count is shared among `MOST_DRAWS`."""
    return np.minimum(np.ceil(counts), MOST_DRAWS).astype(np.int32)


class Rows(NamedTuple):
    """The CSR arrays, for a kernel."""

    starts: NDArray[np.int64]
    words: NDArray[np.int32]  # with three spare, since a kernel reads four at a time
    counts: NDArray[Any]


class SparseCounts:
    """A CSR matrix with fixed index types, so that kernels compile once, and buffers that live as long."""

    def __init__(self, starts: NDArray[Any], words: NDArray[Any], weights: NDArray[Any], width: int) -> None:
        self.starts = starts.astype(np.int64)
        self.padded_words = np.zeros(len(words) + 3, np.int32)
        self.words = self.padded_words[: len(words)]
        self.words[:] = words
        self.weights = weights  # the counts, in the corpus's type
        self.width = width
        self.longest = int((self.starts[1:] - self.starts[:-1]).max(initial=0))
        self.cache: dict[Any, Any] = {}

    @classmethod
    def from_matrix(cls, matrix: csr_matrix) -> Self:
        return cls(matrix.indptr, matrix.indices, matrix.data, matrix.shape[1])

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> NDArray[np.float64]:
        lengths = np.empty(len(self))
        _sum_runs(self.starts, self.rows(np.dtype(np.float32)).counts, lengths)
        return lengths

    def even_gamma(self, alpha: torch.Tensor) -> torch.Tensor:
        """Each document's tokens spread evenly over the topics, on top of α."""
        return torch.from_numpy(
            (self.lengths / len(alpha)).astype(np.float32)[:, None] + alpha.float().numpy()
        )

    def rows(self, dtype: np.dtype[Any]) -> Rows:
        if dtype not in self.cache:
            self.cache[dtype] = Rows(self.starts, self.padded_words, self.weights.astype(dtype))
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
        self, rows: NDArray[np.int64], scratch: NDArray[np.int32] | None = None
    ) -> tuple[Self, NDArray[np.int64]]:
        """Those documents over only the words that they use, and those words.

        `scratch` is a −1 for each word. Kept between batches, it spares each the size of the vocabulary.
        """
        starts = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(self.starts[rows + 1] - self.starts[rows], out=starts[1:])
        entries, renumbered, words = np.empty((3, starts[-1]), np.int64)
        numbers = np.full(self.width, -1, np.int32) if scratch is None else scratch
        used = _gather(self.starts, self.words, rows, numbers, entries, renumbered, words)
        return type(self)(starts, renumbered, self.weights.take(entries), used), words[:used]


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
