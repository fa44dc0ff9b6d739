"""Texts to tokens.

A text is split at white space into chunks. Only the distinct chunks are then normalised and cut into words.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import regex

from torchmep.core.errors import InputError
from torchmep.corpus import limits
from torchmep.corpus.documents import is_missing
from torchmep.corpus.text.mentions import MARK, with_mentions_marked, with_retweets_marked
from torchmep.corpus.text.spelling import AFTER_APOSTROPHE, INNER_SIGN, on_each, spelled
from torchmep.corpus.text.tokens import BREAK, Numbering, Tokens, ones_at

_LINK = regex.compile(r"https?://[!-~]*|www\.(?<!\wwww\.)[!-~]+")
_COLOUR_CODE = regex.compile(r"\x1b\[[0-9;]*m")
# Line breaks as Excel and programs escape them. LaTeX's \nu is none.
_ESCAPED_CONTROL = regex.compile(r"_x00[01][0-9A-Fa-f]_|\\[nrt](?![a-z])")
# An apostrophe ends a word (l'eau, nation's), except in n't and inside Ukrainian words.
_CUTTING_APOSTROPHE = regex.compile(r"['`‘](?<=[\p{L}\p{N}].)(?=\p{Latin})(?!(?<=n')t\b)")
_JOINER = rf"[_\u200c\u200d]++|'(?:(?<=n')(?=t\b)|(?<=\p{{Cyrillic}}')(?=\p{{Cyrillic}}))|·(?<=l·)(?=l)|{INNER_SIGN}"
_WORD = (
    rf"{AFTER_APOSTROPHE}?[\p{{L}}\p{{N}}][\p{{L}}\p{{M}}\p{{N}}]*+"
    rf"(?:(?!\n)(?:{_JOINER})[\p{{L}}\p{{M}}\p{{N}}]++)*+"
)
_HYPHEN = r"[-‐](?<=\w.)(?=\w)"  # which ends a word, but no phrase
_PUNCTUATION = rf"[^\p{{L}}\p{{N}}\n \u200b{AFTER_APOSTROPHE}{MARK}]++"
_PIECE = regex.compile(rf"(\n|{_WORD}|{MARK}[^ \n]*+)(?:{_HYPHEN})?|{_PUNCTUATION}")
_END = "\n"


def _pieces(text: str) -> list[str]:
    """The spellings of words and mentions in order, with a break for punctuation and _END for each line break."""
    text = _ESCAPED_CONTROL.sub(" | ", text) if "_x00" in text or "\\" in text else text
    text = spelled(_COLOUR_CODE.sub("", text) if "\x1b" in text else text)
    text = _LINK.sub(" | ", text) if "://" in text or "www." in text else text
    text = _CUTTING_APOSTROPHE.sub(AFTER_APOSTROPHE, text)
    return _PIECE.findall(with_mentions_marked(text) if "@" in text else text)


def words_in(text: str) -> list[str]:
    """The spellings of the words of `text`, in order."""
    return [piece for piece in _pieces(text) if piece not in (BREAK, _END) and not piece.startswith(MARK)]


def tokens_of(texts: Iterable[Any]) -> tuple[Tokens, bool]:
    """Also whether the documents came as lists of tokens, which are never cut."""
    documents: list[Any] = [
        text if isinstance(text, (str, list)) else _tokens(row, text) for row, text in enumerate(texts)
    ]
    if not any(document and isinstance(document, list) for document in documents):
        from torchmep.corpus.text.chunks import chunks_of  # loads Numba

        chunks = chunks_of(_within_limit([document or "" for document in documents]))
        return with_retweets_marked(_cut(chunks)), False
    if any(document and isinstance(document, str) for document in documents):
        raise InputError("some documents are strings and some are lists of tokens; give one kind only")
    return _whole_tokens(documents), True


def _whole_tokens(documents: list[Any]) -> Tokens:
    given, whole = Numbering(BREAK), Numbering()
    try:
        numbers = given(chain.from_iterable(documents))
        places = whole(map(str.strip, on_each(spelled, given.seen())))
    except TypeError:
        row = next(
            row for row, tokens in enumerate(documents) if not all(isinstance(token, str) for token in tokens)
        )
        raise InputError(
            f"the tokens of document {row + 1} are not all strings; for counts, use from_counts"
        ) from None
    ends = np.cumsum(np.fromiter(map(len, documents), np.int64))
    starts = np.r_[0, ends] + np.arange(len(ends) + 1)
    return Tokens(np.insert(places.take(numbers), ends, 0), starts, whole.seen())


def _cut(chunks: Tokens) -> Tokens:
    """Put in place of each chunk its words and breaks. Most chunks are one plain word, and need no search."""
    distinct = np.array(chunks.spellings, object)
    is_plain = np.fromiter(map(str.isalpha, chunks.spellings), bool)
    is_plain &= np.fromiter(map(str.isascii, chunks.spellings), bool)
    others = np.array(_pieces(_END.join([*distinct[~is_plain], ""])), object)
    is_end, sizes = others == _END, np.ones(len(distinct), np.int64)
    sizes[~is_plain] = np.diff(np.flatnonzero(is_end), prepend=-1) - 1
    pieces, of_plain = np.empty(sizes.sum(), object), np.repeat(is_plain, sizes)
    pieces[of_plain] = np.array(on_each(spelled, distinct[is_plain].tolist()), object)
    pieces[~of_plain] = others[~is_end]
    numbering = Numbering(BREAK)
    within = ones_at(numbering(pieces.tolist()), np.cumsum(np.r_[0, sizes]), len(numbering))
    return chunks.replaced(within, numbering.seen())


def _tokens(row: int, document: Any) -> list[Any]:
    if is_missing(document):
        return []
    if not isinstance(document, tuple | np.ndarray):
        kind = type(document).__name__
        raise InputError(f"document {row + 1} is of type {kind}; give strings, or lists of tokens")
    return list(document)


def _within_limit(texts: list[str]) -> list[str]:
    longest = max(texts, key=len, default="")
    if len(longest) > limits.MAX_LINE_LENGTH:
        raise InputError(
            f"document {texts.index(longest) + 1} has {len(longest):,} characters and the limit is "
            f"{limits.MAX_LINE_LENGTH:,}; split it into shorter documents"
        )
    return texts
