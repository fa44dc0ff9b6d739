"""Notice scripts that are written without spaces, where a whole clause would count as one word."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

import numpy as np
import regex

from torchmep.core.errors import InputError
from torchmep.corpus.documents import quoted
from torchmep.corpus.text.mentions import without_mentions
from torchmep.corpus.text.tokens import Tokens, ones_at

_SYLLABLES = r"[\p{Han}\p{Hiragana}]"
_LETTERS = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
SPACELESS_WORD = regex.compile(rf"{_SYLLABLES}{{2}}|{_LETTERS}{{5}}")  # a typical word's length
_SYLLABLE = regex.compile(_SYLLABLES)
_LETTER = regex.compile(_LETTERS)
_FIRST_SPACELESS_CHARACTER = "\u0e00"
CLAUSE_SYLLABLES = 5
CLAUSE_LETTERS = 12
TOLERATED_SHARE = 0.1
LONE_STRAY_FROM_DOCUMENTS = 5


@dataclass
class Unsegmented:
    """A tally of such documents."""

    count: int = 0
    first: Any = None  # its id
    filled: int = 0
    documents: int = 0

    def add(self, tokens: Tokens, ids: Sequence[Any]) -> None:
        self.documents += len(ids)
        self.filled += int(np.count_nonzero(np.diff(tokens.starts) > 1))
        spellings = without_mentions(tokens.spellings)
        clauses = [
            word
            for word in filterfalse(str.isascii, spellings)
            if max(word) >= _FIRST_SPACELESS_CHARACTER and _is_clause(word)
        ]
        if clauses:
            lengths = np.array(list(map(len, spellings)), dtype=np.float64)
            signs = np.where(list(map(set(clauses).__contains__, spellings)), 1, -1)
            rows = np.flatnonzero(
                ones_at(tokens.numbers, tokens.starts, len(spellings)) @ (signs * lengths) > 0
            )
            self.first = ids[rows[0]] if len(rows) and not self.count else self.first
            self.count += len(rows)

    def notes(self) -> list[str]:
        """Refuse a corpus with many. A stray few only get a note."""
        cause = (
            f"{self.count:,} of {self.documents:,} documents (first: id {quoted(self.first)}) are "
            "written without spaces between words, as Chinese, Japanese and Thai are"
        )
        if self.count > max(TOLERATED_SHARE * self.filled, self.filled >= LONE_STRAY_FROM_DOCUMENTS):
            raise InputError(
                f"{cause}; segment the text first (with jieba, fugashi or pythainlp, say), "
                "and put spaces between the words or give lists of tokens"
            )
        return [f"{cause}; segment them to have their words counted."] if self.count else []


def _is_clause(word: str) -> bool:
    return len(_SYLLABLE.findall(word)) >= CLAUSE_SYLLABLES or len(_LETTER.findall(word)) >= CLAUSE_LETTERS
