"""Notice scripts that are written without spaces, where a whole clause would count as one word."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import regex

from torchmep.corpus.corpus import WordCounts
from torchmep.corpus.documents import quoted
from torchmep.errors import InputError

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


def check_segmented(found: WordCounts, ids: Sequence[Any]) -> list[str]:
    """Refuse a corpus with many unsegmented documents. A stray few only get a note."""
    clauses = [
        column
        for column in np.flatnonzero(~found.where(str.isascii)).tolist()
        if max(found.words[column]) >= _FIRST_SPACELESS_CHARACTER and _is_clause(found.words[column])
    ]
    if not clauses:
        return []
    lengths = np.array(list(map(len, found.words)), dtype=np.float64)
    letters = found.counts @ lengths
    unsegmented = np.flatnonzero(found.counts[:, clauses] @ lengths[clauses] > letters / 2)
    if not len(unsegmented):
        return []
    cause = (
        f"{len(unsegmented):,} of {len(ids):,} documents (first: id {quoted(ids[unsegmented[0]])}) are "
        "written without spaces between words, as Chinese, Japanese and Thai are"
    )
    filled = int(np.count_nonzero(letters))
    if len(unsegmented) > max(TOLERATED_SHARE * filled, filled >= LONE_STRAY_FROM_DOCUMENTS):
        raise InputError(
            f"{cause}; segment the text first (with jieba, fugashi or pythainlp, say), "
            "and put spaces between the words or give lists of tokens"
        )
    return [f"{cause}; segment them to have their words counted."]


def _is_clause(word: str) -> bool:
    return len(_SYLLABLE.findall(word)) >= CLAUSE_SYLLABLES or len(_LETTER.findall(word)) >= CLAUSE_LETTERS
