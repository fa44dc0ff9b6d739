"""Every token of a store's texts. They stay on disk until a model asks for other words."""

from __future__ import annotations

import json
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from torchmep.corpus.store.layout import Arrays, damaged_store
from torchmep.corpus.text.tally import Tally, stacked
from torchmep.corpus.text.tokens import Tokens
from torchmep.corpus.word_rules import counts_alike

# A store of texts has one of these among its notes.
_TEXT_NOTES = ("(data.language).", "(data.stop_words).", "words of the given vocabulary.")


class Spellings:
    """A store's spellings, and how they match the latest vocabulary: every block asks for the same one."""

    def __init__(self, arrays: Arrays, kept_words: list[str] | None) -> None:
        """`kept_words` stand in for the spellings of a store that has none."""
        self._arrays, self._kept_words = arrays, kept_words
        self._latest: Tally | None = None
        # Mapped now, so that documents taken into memory outlive the folder.
        for name in "spellings", "token_starts", "tokens", "starts", "words", "counts":
            arrays[name]

    @classmethod
    def of(cls, arrays: Arrays, manifest: dict[str, Any]) -> Spellings | None:
        """None for a store of counts."""
        if "tokens" in manifest["bytes"]:
            return cls(arrays, None)
        is_of_texts = any(note.endswith(_TEXT_NOTES) for note in manifest["notes"])
        return cls(arrays, manifest["vocabulary"]) if is_of_texts else None

    def counts(self, rows: np.ndarray, vocabulary: list[str]) -> sparse.csr_matrix:
        tally = self._tally(vocabulary)
        if self._kept_words is not None:
            return stacked(
                [self._arrays.rows(rows, len(self._kept_words)) @ tally.matches[: len(self._kept_words)]]
            )
        numbers, starts = self._arrays["tokens"], self._arrays["token_starts"]
        firsts, stops = starts[rows], starts[rows + 1]
        if not ((firsts >= 0) & (firsts < stops) & (stops <= len(numbers))).all() or numbers[stops - 1].any():
            raise damaged_store(self._arrays.folder, "a document's size is out of range")
        blocks = []
        for piece in Tokens(numbers, starts, []).pieces(rows):
            if (
                not 0
                <= piece.numbers.min(initial=0)
                <= piece.numbers.max(initial=0)
                < len(tally.terms.spellings)
            ):
                raise damaged_store(self._arrays.folder, "a token is out of range")
            blocks.append(tally(piece))
        return sparse.vstack(blocks, "csr")

    def _tally(self, vocabulary: list[str]) -> Tally:
        tally = self._latest
        if tally is None or not counts_alike(tally.vocabulary, vocabulary):
            tally = self._latest = Tally.of(self._words(), vocabulary)
            lacking = np.count_nonzero(tally.matches[: len(tally.terms.spellings)].getnnz(axis=0) == 0)
            if lacking and self._kept_words is not None:
                warnings.warn(
                    f"the store {self._arrays.folder} lacks {lacking:,} of the model's {len(vocabulary):,} words "
                    "and did not keep the words that it dropped, so tokens may be lost; "
                    "prepare it again from its file of texts",
                    stacklevel=2,
                )
        return tally

    def _words(self) -> list[str]:
        if self._kept_words is not None:
            return self._kept_words
        try:
            return json.loads(self._arrays["spellings"].tobytes())
        except ValueError as error:
            raise damaged_store(self._arrays.folder, error) from None


@dataclass(frozen=True)
class StoredCounts:
    spellings: Spellings
    rows: np.ndarray

    def take(self, rows: np.ndarray) -> StoredCounts:
        return StoredCounts(self.spellings, self.rows[rows])

    def over(self, vocabulary: list[str]) -> sparse.csr_matrix:
        return self.spellings.counts(self.rows, vocabulary)
