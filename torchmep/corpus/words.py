"""Texts to counts of every word in them.

A text is split at white space, and the chunks are numbered by one dict. Only the distinct chunks are then
normalised and cut into words, and a sparse product turns counts of chunks into counts of words.
"""

import html
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count
from typing import Any

import numpy as np
import regex
from scipy import sparse

from torchmep.corpus import limits
from torchmep.corpus.corpus import WordCounts
from torchmep.corpus.spelling import normalised
from torchmep.errors import InputError

_LINK = regex.compile(r"(?:https?://|\bwww\.)[!-~]+", regex.IGNORECASE)
_ENTITY = regex.compile(r"&(?:[A-Za-z]{2,8}|#[0-9]{1,7}|#x[0-9A-Fa-f]{1,6});")
_COLOUR_CODE = regex.compile(r"\x1b\[[0-9;]*m")
# An apostrophe ends a word (l'eau, nation's), except in n't and inside Ukrainian words.
_JOINER = r"[_\u200c\u200d]++|'(?:(?<=n')(?=t\b)|(?<=\p{Cyrillic}')(?=\p{Cyrillic}))|·(?<=l·)(?=l)"
_WORD_OR_END = regex.compile(
    rf"\n|[\p{{L}}\p{{N}}][\p{{L}}\p{{M}}\p{{N}}]*+(?:(?:{_JOINER})[\p{{L}}\p{{M}}\p{{N}}]++)*+"
)
_END = "\n"


def words_in(text: str) -> list[str]:
    """The words of `text` in order, with "\\n" for each line break."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]).replace(_END, " "), text)
    text = normalised(_COLOUR_CODE.sub("", text) if "\x1b" in text else text)
    return _WORD_OR_END.findall(_LINK.sub(" ", text) if "://" in text or "www." in text else text)


def count_words(texts: Iterable[Any]) -> tuple[WordCounts, bool]:
    """Counts of every word, and whether the documents came as lists of tokens, which are never cut."""
    lengths = [0]
    kinds: set[type] = set()
    numbers, chunks = _numbered(chain.from_iterable(_chunks(texts, lengths, kinds)))
    chunk_counts = _ones(numbers, np.cumsum(lengths), len(chunks))
    if len(kinds) > 1:
        raise InputError("some documents are strings and some are lists of tokens; give one kind only")
    tokenised = list in kinds
    if tokenised and not all(isinstance(token, str) for token in chunks):
        raise _not_tokens()
    pieces = _whole_tokens(chunks) if tokenised else words_in(_END.join([*chunks, ""]))
    numbers, words = _numbered(chain([_END], pieces))
    numbers = numbers[1:]
    ends = np.flatnonzero(numbers == 0)
    starts = np.concatenate([[0], ends - np.arange(len(ends))])
    words_of_chunks = _ones(numbers[numbers > 0] - 1, starts, len(words) - 1)
    return WordCounts(chunk_counts @ words_of_chunks, words[1:]), tokenised


def _chunks(texts: Iterable[Any], lengths: list[int], kinds: set[type]) -> Iterator[Sequence[str]]:
    for row, text in enumerate(texts):
        if isinstance(text, str):
            if len(text) > limits.MAX_LINE_LENGTH:
                raise InputError(
                    f"document {row + 1} has {len(text):,} characters and the limit is "
                    f"{limits.MAX_LINE_LENGTH:,}; split it into shorter documents"
                )
            chunks = text.split()
            if chunks:
                kinds.add(str)
        elif isinstance(text, list | tuple | np.ndarray):
            chunks = list(text)
            if chunks:
                kinds.add(list)
        elif is_missing(text):
            chunks = []
        else:
            raise InputError(
                f"document {row + 1} is of type {type(text).__name__}; give strings, or lists of tokens"
            )
        lengths.append(len(chunks))
        yield chunks


def is_missing(value: Any) -> bool:
    """None, NaN or pandas' NA."""
    return value is None or (isinstance(value, float) and value != value) or type(value).__name__ == "NAType"


def _whole_tokens(tokens: list[str]) -> Iterator[str]:
    for token in tokens:
        if word := normalised(token).strip():
            yield word
        yield _END


def _numbered(items: Iterable[str]) -> tuple[np.ndarray, list[str]]:
    """Each item's number, and the distinct items in the order of their numbers."""
    numbering: dict[str, int] = defaultdict(count().__next__)
    try:
        return np.fromiter(map(numbering.__getitem__, items), np.int32), list(numbering)
    except TypeError as error:
        if "unhashable" not in str(error):
            raise
        raise _not_tokens() from None


def _not_tokens() -> InputError:
    return InputError("tokens must be strings; for counts, use Corpus.from_counts")


def _ones(columns: np.ndarray, starts: np.ndarray, width: int) -> sparse.csr_matrix:
    """A column may repeat within a row; a product sums the repeats."""
    return sparse.csr_matrix((np.ones(len(columns), np.int32), columns, starts), (len(starts) - 1, width))
