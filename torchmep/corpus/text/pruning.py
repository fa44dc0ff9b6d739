"""Which words of a text corpus count."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import regex

from torchmep.core.errors import InputError
from torchmep.corpus.documents import listed
from torchmep.corpus.options import Options
from torchmep.corpus.text.stop_words import LANGUAGES, StopWords, are_among

PRUNED_FROM_DOCUMENTS = 100
LARGE_FROM_DOCUMENTS = 2000
DEFAULT_MAX_SHARE = 0.7
DEFAULT_MAX_WORDS = 50_000


class WordUse(NamedTuple):
    """All that the rules need to know of a corpus."""

    words: list[str]  # and phrases
    shown: list[str]  # the same, but a lemma may be shown in another form
    tokens: np.ndarray  # of each word
    spread: np.ndarray  # how many documents each word is in
    is_suffix: np.ndarray  # whether it is a Turkish ending, cut off at an apostrophe
    is_content: np.ndarray  # whether it names things in one language, whatever the others' lists say
    documents: int  # without the empty ones
    tokenised: bool

    def where(self, test: Callable[[str], bool]) -> np.ndarray:
        return np.fromiter(map(test, self.words), bool, len(self.words))


@cache
def _single_letters() -> frozenset[str]:
    """One letter of an alphabet is a leftover, but one Chinese, Japanese or Korean character is a word."""
    return frozenset(regex.findall(r"[\p{Latin}\p{Greek}\p{Cyrillic}]", "".join(map(chr, range(0x2000)))))


class _Selection:
    """The words still kept, and a note on each rule that dropped some."""

    def __init__(self, use: WordUse) -> None:
        self.words, self.tokens = use.shown, use.tokens
        self.kept = use.tokens > 0
        self.notes: list[str] = []

    def drop(self, unwanted: np.ndarray, what: str, key: str, asked: bool, most: float = 1) -> None:
        """A rule that nobody `asked` for is skipped if it would take the share `most` of the tokens left."""
        dropped = np.flatnonzero(unwanted & self.kept)
        if not len(dropped):
            return
        if not asked and self.tokens[dropped].sum() >= most * self.tokens[self.kept].sum():
            self.notes.append(f"Kept the {what}: too little text would be left without them (data.{key}).")
            return
        self.kept[dropped] = False
        if not self.kept.any():
            raise InputError(f"no word is left after dropping the {what}; change data.{key}")
        commonest = dropped[np.argsort(-self.tokens[dropped], kind="stable")[:3]]
        examples = listed(self.words[column] for column in commonest)
        self.notes.append(f"Dropped the {what}: {len(dropped):,}, such as {examples} (data.{key}).")


def least_documents(documents: int, options: Options) -> int:
    """That a word must be in, among so many."""
    usual = 1 if documents < PRUNED_FROM_DOCUMENTS else 2 if documents < LARGE_FROM_DOCUMENTS else 5
    return options.min_documents or usual


def kept_words(use: WordUse, stops: StopWords, options: Options) -> tuple[list[str], list[str]]:
    """The words that count, in alphabetical order, and notes on the rest."""
    selection, spread, documents = _Selection(use), use.spread, use.documents
    _drop_stop_words(selection, use, stops)
    if stops.extra:
        _drop_extra_stop_words(selection, use, stops.extra)

    small = documents < PRUNED_FROM_DOCUMENTS
    least = least_documents(documents, options)
    asked = options.min_documents is not None
    selection.drop(spread < least, f"words in fewer than {least:,} documents", "min_documents", asked, 0.5)

    share = (1 if small else DEFAULT_MAX_SHARE) if options.max_share is None else options.max_share
    asked = options.max_share is not None
    common = spread / max(documents, 1) > share
    selection.drop(common, f"words in over {100 * share:g}% of documents", "max_share", asked, 0.5)

    # Alphabetical first, so that ties do not depend on the order of the documents.
    columns = np.array(sorted(np.flatnonzero(selection.kept).tolist(), key=use.shown.__getitem__), np.int64)
    most = options.max_words or (len(columns) if small else DEFAULT_MAX_WORDS)
    surplus = np.zeros(len(use.words), dtype=bool)
    surplus[columns[np.argsort(-selection.tokens[columns], kind="stable")[most:]]] = True
    selection.drop(surplus, f"words beyond the {most:,} commonest", "max_words", asked=True)
    return [use.shown[column] for column in columns[selection.kept[columns]].tolist()], selection.notes


def _drop_stop_words(selection: _Selection, use: WordUse, stops: StopWords) -> None:
    if stops.is_given and not stops.words:
        selection.notes += [] if stops.extra else ["No stop words were dropped (data.stop_words)."]
        return
    if stops.languages:
        names = " and ".join(LANGUAGES[code] for code in stops.languages)
        selection.notes.append(f"Language: {names} (data.language).")
    elif not stops.is_given:
        selection.notes.append(
            "No language with a stop list was recognised, so none was used (data.language)."
        )
    stopped = are_among(use.words, stops.words)
    if (spared := stopped & use.is_content).any():
        words = listed(use.shown[column] for column in np.flatnonzero(spared))
        selection.notes.append(
            f"Kept in all documents, as stop words in only some of the languages: {words}."
        )
    selection.drop(stopped & ~spared, "stop words", "stop_words", asked=stops.is_given)
    if not use.tokenised:
        scraps = use.where(str.isnumeric) | use.where(_single_letters().__contains__)
        selection.drop(scraps, "numbers and single letters", "stop_words", asked=False)
        selection.drop(use.is_suffix, "endings after an apostrophe", "stop_words", asked=False)


def _drop_extra_stop_words(selection: _Selection, use: WordUse, extra: frozenset[str]) -> None:
    stopped = are_among(use.words, extra)
    if not use.tokens[stopped].any():
        selection.notes.append("The texts have none of the extra stop words (data.extra_stop_words).")
    selection.drop(stopped, "extra stop words", "extra_stop_words", asked=True)
