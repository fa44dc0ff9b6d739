"""The stop lists: each language's, and a user's own."""

import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import stopwordsiso

from torchmep.core.errors import InputError
from torchmep.corpus.options import Options
from torchmep.corpus.text.matching import words_spelled
from torchmep.corpus.text.spelling import AFTER_APOSTROPHE, spelled
from torchmep.corpus.text.word_lists import entries_of
from torchmep.corpus.text.words import words_in

_LISTS = tomllib.loads(files(__package__).joinpath("stop_lists.toml").read_text("utf-8"))
LANGUAGES: dict[str, str] = {code: entry["name"] for code, entry in _LISTS.items()}


def language_code(language: str) -> str:
    """The code for "de", "de-AT" or "German"."""
    wanted = str(language).lower().replace("_", "-").split("-")[0].strip()
    for code, name in LANGUAGES.items():
        if wanted in (code, name.lower()):
            return code
    raise InputError(
        f"data.language={language} has no stop list; use one of {', '.join(sorted(LANGUAGES))}, "
        "or give your own in data.stop_words"
    )


def topic_words(code: str) -> list[str]:
    """Those on the language's published list that can name a topic."""
    return _LISTS.get(code, {}).get("keep", "").split()


@cache
def stop_list(code: str) -> frozenset[str]:
    entry = _LISTS[code]
    if "like" in entry:
        published = list(stop_list(entry["like"]))
    else:
        published = [] if entry.get("replace") else list(_as_counted(stopwordsiso.stopwords(code)))
    names_a_topic = are_among(published, topic_words(code))
    words = {word for word, is_kept in zip(published, names_a_topic, strict=True) if not is_kept}
    return frozenset(words | _as_counted(entry.get("add", "").split()))


def are_among(words: list[str], stop_words: Iterable[str]) -> np.ndarray:
    """A mask of those that are stop words, in any of their spellings."""
    return words_spelled(words, sorted(stop_words)) >= 0


def language_stop_words(languages: Iterable[str]) -> frozenset[str]:
    return frozenset().union(*(stop_list(code) for code in languages if code in LANGUAGES))


class StopWords(NamedTuple):
    """Those of one corpus."""

    words: frozenset[str]  # of the languages' lists, and of data.stop_words
    languages: list[str]  # whose lists are among them
    is_given: bool  # whether data.stop_words is set
    extra: frozenset[str] = frozenset()  # of data.extra_stop_words, as lemmas and phrases

    @classmethod
    def of(cls, options: Options, languages: list[str]) -> "StopWords":
        given, is_given = options.stop_words, options.stop_words is not None
        if given is None or (isinstance(given, str) and given.lower() == "none"):
            given = []
        usage = "data.stop_words takes a list, a file or none, and data.language a language"
        own = _as_counted(entries_of(given, usage, has_phrases=False))
        has_lists = not is_given or (own and options.language is not None)
        listed = [code for code in languages if has_lists and code in LANGUAGES]
        return cls(language_stop_words(listed) | own, listed, is_given)


def _as_counted(entries: Iterable[str]) -> set[str]:
    """Also in the pieces that are counted: "we'll" is "we" and "ll"."""
    words = {spelled(entry).strip() for entry in entries}
    pieces = words_in(" ".join(word for word in words if "'" in word and " " not in word))
    return words.union(piece.removeprefix(AFTER_APOSTROPHE) for piece in pieces)
