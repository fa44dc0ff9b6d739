"""The languages that a corpus is written in: CLD2 proposes them, and the stop lists confirm them."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import compress

import numpy as np
import pycld2
import regex

from torchmep.corpus.text.mentions import without_mentions
from torchmep.corpus.text.spelling import on_each, unmarked
from torchmep.corpus.text.stop_words import LANGUAGES, are_among, stop_list
from torchmep.corpus.text.tokens import Tokens

TELLING_DOCUMENTS = 300
AGREEING_DOCUMENTS = 80  # if so many have one language, a tenth of the rest hardly have another
TELLING_WORDS = 60  # of each of them
# Stop words are 25% to 60% of running text, and fewer of titles. Text that was stripped of them has hardly any.
LEAST_STOP_SHARE = 0.05
LEAST_STOP_SHARE_OF_A_GUESS = 0.2
LEAST_SECOND_LANGUAGE_SHARE = 0.1
# A stop word is another language's content if it has this share of its own rate there. The commonest
# stop words need more, since they come along in quoted names, such as "The Times".
LEAST_CONTENT_SHARE, LEAST_CONTENT_SHARE_OF_COMMONEST, COMMONEST_RATE = 0.05, 0.2, 0.02
_OUR_CODES = {"iw": "he", "nn": "no", "zh-Hant": "zh", "sr-ME": "sr"}
_UNKNOWN = "un"
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}' ]+")  # CLD2 refuses control characters


def _telling_rows(documents: int) -> np.ndarray:
    """The documents that show the corpus's language. Even steps could miss one that has every other row."""
    return np.sort(
        np.random.default_rng(0).choice(documents, min(documents, TELLING_DOCUMENTS), replace=False)
    )


def languages_of(tokens: Tokens) -> list[str]:
    """The main language, then any that many documents are in. They include those that have no stop list."""
    sample = tokens.take(_telling_rows(len(tokens)))
    used = np.flatnonzero(sample.uses())
    spellings = without_mentions([sample.spellings[column] for column in used.tolist()])
    is_word = ~_are_scraps(spellings)
    words, places = list(compress(spellings, is_word.tolist())), np.full(len(sample.spellings), -1)
    places[used[is_word]] = np.arange(len(words))
    counts = sample.counts(places, len(words))
    counts.sort_indices()
    texts = [_text_of(row, words) for row in np.split(counts.indices, counts.indptr[1:])[:-1]]
    lengths, stopped = counts @ np.ones(len(words)), np.zeros(len(words), bool)
    languages: list[str] = []
    for code, rows, least_share in _proposals(texts):
        if code in LANGUAGES and code not in languages:
            # Evidence is what no earlier list has, and the other documents lack: Malay is close to Indonesian.
            listed = are_among(words, stop_list(code))
            hits = counts @ (listed & ~stopped).astype(float)
            share, elsewhere = (hits[part].sum() / max(lengths[part].sum(), 1) for part in (rows, ~rows))
            if share > max(least_share, 2 * elsewhere):
                languages.append(code)
                stopped |= listed
        elif code not in (*languages, _UNKNOWN) and least_share == LEAST_STOP_SHARE:
            languages.append(code)
    return languages


def content_elsewhere(
    tokens: Tokens, spellings: list[str], word_of: np.ndarray, languages: list[str]
) -> np.ndarray:
    """A mask of one language's stop words that another's documents use, as English ones do German's "war"."""
    codes, size = [code for code in languages if code in LANGUAGES], int(word_of.max(initial=-1)) + 1
    if len(codes) < 2:
        return np.zeros(size, bool)
    listed = np.column_stack([are_among(spellings, stop_list(code)) for code in codes])
    listed[_are_scraps(spellings)] = True
    telling = (listed & (listed.sum(1, keepdims=True) == 1)).astype(np.float32)
    uses = np.zeros(listed.shape)
    places = np.where(word_of > 0, np.arange(len(word_of)), -1)
    for piece in tokens.pieces():
        counts = piece.counts(places, len(places))
        hits = counts.sign() @ telling
        # A document that is itself mixed counts for no language.
        uses += counts.T @ ((3 * hits >= 2 * hits.sum(1, keepdims=True)) & (hits > 0)).astype(float)
    rates = uses / np.maximum(uses.sum(0), 1)
    as_content, as_stop_word = (
        np.max([np.bincount(word_of, rate, size) for rate in (rates * mask).T], axis=0)
        for mask in (~listed, listed)
    )
    least = np.where(as_stop_word > COMMONEST_RATE, LEAST_CONTENT_SHARE_OF_COMMONEST, LEAST_CONTENT_SHARE)
    return as_content > least * as_stop_word


def _are_scraps(spellings: list[str]) -> np.ndarray:
    """Numbers and letters of the Latin alphabet are on many lists."""
    words = on_each(unmarked, spellings)
    return np.array([word.isdigit() or (len(word) < 2 and word.isascii()) for word in words], bool)


def _text_of(columns: np.ndarray, words: list[str]) -> str:
    some = columns[:: len(columns) // TELLING_WORDS + 1].tolist()
    return _NOT_LETTERS.sub(" ", unmarked(" ".join(map(words.__getitem__, some))))


def _proposals(texts: list[str]) -> Iterator[tuple[str, np.ndarray, float]]:
    """A language, a mask of the documents that may be in it, and the share that its list must cover."""
    whole, every = " ".join(texts), np.ones(len(texts), bool)
    yield _identified(whole), every, LEAST_STOP_SHARE
    label_of = cache(_identified)
    some = np.random.default_rng(0).permutation(len(texts))[:AGREEING_DOCUMENTS]
    agreed = {label_of(texts[row]) for row in some}
    labels = list(agreed) * len(texts) if len(agreed) == 1 else list(map(label_of, texts))
    fewest = LEAST_SECOND_LANGUAGE_SHARE * sum(bool(text.strip()) for text in texts)
    for label, documents in Counter(labels).most_common():
        if documents >= fewest:
            yield label, np.array(labels) == label, LEAST_STOP_SHARE
    # A few words are too little to be sure of, and English is the likeliest.
    yield "en", every, LEAST_STOP_SHARE_OF_A_GUESS
    yield _identified(whole, guess=True), every, LEAST_STOP_SHARE_OF_A_GUESS


def _identified(text: str, guess: bool = False) -> str:
    _, _, found = pycld2.detect(text, isPlainText=True, bestEffort=guess)
    code = next((code for _, code, _, _ in found if code != _UNKNOWN), _UNKNOWN)
    return _OUR_CODES.get(code, code)
