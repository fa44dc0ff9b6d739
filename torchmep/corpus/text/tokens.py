"""Texts as numbers: every word in its order, before any is dropped, merged or joined."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Protocol, Self

import numpy as np
from scipy import sparse

BREAK = ""  # spelling 0: punctuation, a dropped web address or the end of a document. No phrase spans one
PIECE_TOKENS = 1_000_000


class Unpruned(Protocol):
    """The tokens of some texts, from which any vocabulary's counts follow."""

    def take(self, rows: np.ndarray) -> Self: ...

    def over(self, vocabulary: list[str]) -> sparse.csr_matrix: ...


class Numbering:
    """Gives each distinct string the next free number."""

    def __init__(self, *first: str) -> None:
        self._numbers: dict[str, int] = defaultdict(count().__next__)
        self(first)

    def __call__(self, items: Iterable[str]) -> np.ndarray:
        return np.fromiter(map(self._numbers.__getitem__, items), np.int32)

    def __len__(self) -> int:
        return len(self._numbers)

    def seen(self) -> list[str]:
        return list(self._numbers)


@dataclass(frozen=True)
class Tokens:
    """Each document ends with a break. The arrays may be mapped from disk."""

    numbers: np.ndarray  # each token's place in `spellings`
    starts: np.ndarray  # of each document, and then the end of the last
    spellings: list[str]

    @classmethod
    def of_pieces(cls, pieces: Iterable[Tokens], spellings: list[str]) -> Tokens:
        numbers, lengths = [np.empty(0, np.int32)], [np.zeros(1, np.int64)]
        for piece in pieces:
            numbers.append(piece.numbers)
            lengths.append(np.diff(piece.starts))
        return cls(np.concatenate(numbers), np.cumsum(np.concatenate(lengths)), spellings)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def pieces(self, rows: np.ndarray | None = None) -> Iterator[Tokens]:
        """Those documents, or all, in order: in at least one piece, and each of a bounded size."""
        starts = (
            self.starts if rows is None else np.cumsum(np.r_[0, self.starts[rows + 1] - self.starts[rows]])
        )
        cuts = np.unique(np.searchsorted(starts[:-1], np.arange(0, starts[-1], PIECE_TOKENS)))
        for first, stop in pairwise([0, *cuts[(cuts > 0) & (cuts < len(starts) - 1)], len(starts) - 1]):
            own = starts[first : stop + 1] - starts[first]
            if rows is None:
                numbers = self.numbers[starts[first] : starts[stop]]
            else:
                shifts = self.starts[rows[first:stop]] - own[:-1]
                numbers = self.numbers[np.repeat(shifts, np.diff(own)) + np.arange(own[-1])]
            yield Tokens(numbers, own, self.spellings)

    def take(self, rows: np.ndarray) -> Tokens:
        return self.of_pieces(self.pieces(rows), self.spellings)

    def uses(self) -> np.ndarray:
        """How many tokens each spelling has."""
        uses = np.zeros(len(self.spellings), np.int64)
        for piece in self.pieces():
            uses += np.bincount(piece.numbers, minlength=len(uses))
        return uses

    def replaced(self, rows: sparse.csr_matrix, spellings: list[str]) -> Tokens:
        """In each token's place the columns of its row, in their order. They are places in `spellings`."""
        from torchmep.corpus.text.token_kernels import replace_by_rows  # loads Numba

        sizes = np.diff(rows.indptr)
        numbers = np.empty(sum(int(sizes.take(piece.numbers).sum()) for piece in self.pieces()), np.int32)
        starts = np.zeros(len(self) + 1, np.int64)
        replace_by_rows(
            self.numbers,
            self.starts,
            rows.indptr.astype(np.int64),
            rows.indices.astype(np.int32),
            numbers,
            starts,
        )
        return Tokens(numbers, starts, spellings)

    def counts(self, places: np.ndarray, words: int) -> sparse.csr_matrix:
        """Documents × words, from the place of each spelling's word or -1. The rows are not sorted."""
        from torchmep.corpus.text.token_kernels import sum_repeats  # loads Numba

        numbers, starts = (
            places.astype(np.int32, copy=False).take(self.numbers),
            np.zeros(len(self) + 1, np.int64),
        )
        columns, counts = np.empty((2, len(numbers) + 1), np.int32)
        sum_repeats(numbers, self.starts, np.zeros(words + 1, np.int32), columns, counts, starts)
        return sparse.csr_matrix((counts[: starts[-1]], columns[: starts[-1]], starts), (len(self), words))


def ones_at(columns: np.ndarray, starts: np.ndarray, width: int) -> sparse.csr_matrix:
    """A column may repeat within a row; a product sums the repeats."""
    return sparse.csr_matrix((np.ones(len(columns), np.int32), columns, starts), (len(starts) - 1, width))


def matches_of(places: np.ndarray, width: int) -> sparse.csr_matrix:
    """Spellings × words, from the place of each spelling's word or -1."""
    known = places >= 0
    return ones_at(places[known], np.cumsum(np.r_[0, known]), width)
