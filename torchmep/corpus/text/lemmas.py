"""Merge inflections, with simplemma's dictionaries. Its guesses at other words are not used: they maul names."""

import tomllib
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import version
from importlib.resources import files
from itertools import compress, count, repeat
from operator import not_
from typing import Any, NamedTuple

import numpy as np
import regex

from torchmep.core.errors import InputError
from torchmep.corpus.text.spelling import normalised, on_each, unmarked, with_dotless_i
from torchmep.corpus.text.stop_words import LANGUAGES, are_among, topic_words
from torchmep.corpus.word_rules import WordRules

# A lemma with less of its forms' uses is not shown: "troops" and "scholes", not "troop" and "schole".
LEAST_LEMMA_SHARE, TELLING_USES = 0.05, 5
LEAST_ENGLISH_SHARE = 0.5
_MOST_DOUBLINGS = 2  # of the steps from a word to its last lemma, which may go in a circle
_DICTIONARIES = {"no": "nb", "bs": "hbs", "hr": "hbs", "sr": "hbs"}
_ONE_WORD = regex.compile(r"[\p{L}\p{M}]+")


@cache
def _lookup(language: str) -> Callable[[str], str | None]:
    from simplemma.strategies import DictionaryLookupStrategy
    from simplemma.strategies.dictionaries.dictionary_factory import DEFAULT_DICTIONARY_FACTORY

    if language == "en":  # which needs no second try with a capital, or without marks
        return DEFAULT_DICTIONARY_FACTORY.get_dictionary(language).get
    lookup = partial(DictionaryLookupStrategy().get_lemma, lang=_DICTIONARIES.get(language, language))

    def noun_before_imperative(word: str) -> str | None:
        """In lower case, "Erfolg" looks like a form of "erfolgen"."""
        return lookup(word.capitalize()) if (lemma := lookup(word)) in (f"{word}n", f"{word}en") else lemma

    return noun_before_imperative if language == "de" else lookup


@cache
def _corrections(language: str) -> dict[Any, str]:
    text = files(__package__).joinpath("lemma_corrections.toml").read_text("utf-8")
    entry = tomllib.loads(text).get(language, {})
    shortened = {lemma: lemma[:-1] for lemma in entry.get("shorten", "").split()}
    return shortened | {word: word for word in entry.get("keep", "").split()} | entry.get("lemmas", {})


def _has_dictionary(language: str) -> bool:
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    return _DICTIONARIES.get(language, language) in SUPPORTED_LANGUAGES


class Lemmatised(NamedTuple):
    rules: WordRules
    lemmas: list[str]  # of each spelling
    notes: list[str]


def lemmatised(
    spellings: list[str], uses: np.ndarray, languages: list[str], stop_words: Collection[str]
) -> Lemmatised:
    """Make the rules for texts in those `languages`, the main one first."""
    languages = languages or [_english_or_refusal(spellings, uses)]
    lacking = [LANGUAGES.get(code, code) for code in languages if not _has_dictionary(code)]
    if not _has_dictionary(languages[0]):
        known = ", ".join(sorted(name for code, name in LANGUAGES.items() if _has_dictionary(code)))
        raise InputError(
            f"data.lemmas has no dictionary for {lacking[0]}; leave it out, lemmatise the text first, "
            f"or set data.language if the text is in one of {known}"
        )
    used, stopped = tuple(filter(_has_dictionary, languages)), sorted(stop_words)
    words = _as_looked_up(spellings, used)
    inflected = _steps(words, used)
    rules = WordRules(lemma_languages=used, unmerged=_lemmas_in_their_own_right(words, uses, inflected))
    rules = replace(rules, unmerged=tuple(sorted({*rules.unmerged, *_across_the_stop_list(stopped, rules)})))
    names = " and ".join(LANGUAGES.get(code, code) for code in used)
    notes = [f"Merged inflections with simplemma {version('simplemma')}, for {names} (data.lemmas)."]
    notes += [f"There is no dictionary for {name}, whose inflections stay apart." for name in lacking]
    return Lemmatised(rules, list(map(_final(inflected, rules).get, words, spellings)), notes)


def _lemmas_in_their_own_right(
    words: list[str], uses: np.ndarray, inflected: dict[str, str]
) -> tuple[str, ...]:
    """Words that look inflected, but have forms of their own in these texts, as "meeting" and "estado" do."""
    doubtful = list(filter(inflected.__contains__, set(inflected.values())))
    places = dict(zip(doubtful, count(1)))
    as_itself, as_lemma = (
        np.bincount(np.fromiter(map(places.get, each, repeat(0)), np.int64), uses, len(places) + 1)[1:]
        for each in (words, map(inflected.get, words, repeat("")))
    )
    return tuple(compress(doubtful, as_lemma >= LEAST_LEMMA_SHARE * as_itself))


def _across_the_stop_list(stopped: list[str], rules: WordRules) -> list[str]:
    """The stop lists have the last word on these: "according" counts for no "accord", and "stato" is no "essere"."""
    kept = [word for language in rules.lemma_languages for word in topic_words(language)]
    leaving = compress(stopped, ~are_among(lemmas_of(stopped, rules), stopped))
    return [*leaving, *compress(kept, are_among(lemmas_of(kept, rules), stopped))]


def _english_or_refusal(spellings: list[str], uses: np.ndarray) -> str:
    """Text without its stop words shows no language, and English is the likeliest."""
    is_word = np.array([spelling.isalpha() for spelling in spellings])
    is_known = np.array([_lookup("en")(unmarked(spelling)) is not None for spelling in spellings])
    if uses[is_word & is_known].sum() < LEAST_ENGLISH_SHARE * uses[is_word].sum():
        raise InputError("data.lemmas needs the texts' language, and none was recognised; set data.language")
    return "en"


def lemmas_of(spellings: Sequence[str], rules: WordRules) -> list[str]:
    """The lemma of each spelling, or where it has none, the spelling."""
    if not rules.lemma_languages:
        return list(spellings)
    words = _as_looked_up(spellings, rules.lemma_languages)
    return list(map(_final(_steps(words, rules.lemma_languages), rules).get, words, spellings))


def _as_looked_up(spellings: Sequence[str], languages: tuple[str, ...]) -> list[str]:
    return on_each(with_dotless_i if languages[0] == "tr" else unmarked, spellings)


def _steps(words: list[str], languages: tuple[str, ...]) -> dict[str, str]:
    """The lemmas of the inflected words, and of the inflected lemmas: beings, being, be."""
    steps = latest = _inflected(words, languages)
    asked = set(words)
    while new := list(set(latest.values()) - asked):
        asked.update(new)
        steps = steps | (latest := _inflected(new, languages))
    return steps


def _final(steps: dict[str, str], rules: WordRules) -> dict[str, str]:
    """Where the steps lead. None is taken from an unmerged word."""
    steps = steps.copy()
    for word in rules.unmerged:
        steps.pop(word, None)
    for _ in range(_MOST_DOUBLINGS):
        steps |= {word: steps[lemma] for word, lemma in steps.items() if lemma in steps}
    return steps


def _inflected(words: list[str], languages: tuple[str, ...]) -> dict[str, str]:
    """Those that are inflected, and their lemmas."""
    found: dict[str, str] = {}
    for language in languages:
        corrected = _corrections(language).get
        lemmas = list(map(corrected, words, map(_lookup(language), words)))
        lemmas = list(map(corrected, lemmas, lemmas))
        found |= {word: lemma for word, lemma in zip(words, lemmas, strict=True) if lemma and lemma != word}
        words = list(compress(words, map(not_, lemmas)))
    return {
        word: lemma
        for word, lemma in zip(found, on_each(normalised, list(found.values())), strict=True)
        if len(word) > 1
        and len(lemma) > 1
        and lemma != word
        and (lemma.isalpha() or _ONE_WORD.fullmatch(lemma))
    }


def shown_for_lemmas(
    lemmas: list[str], lemma_of: np.ndarray, forms: list[str], uses: np.ndarray
) -> list[str]:
    """Each lemma or, if the texts seldom use it, its commonest form. The other arguments are by spelling."""
    is_lemma = np.array(lemmas, object)[lemma_of] == np.array(forms, object)
    total = np.bincount(lemma_of, uses)
    is_seldom = (np.bincount(lemma_of, uses * is_lemma) < LEAST_LEMMA_SHARE * total) & (total >= TELLING_USES)
    shown, taken = list(lemmas), set(lemmas)
    spellings = np.flatnonzero(is_seldom[lemma_of]).tolist()
    for spelling in sorted(spellings, key=lambda spelling: (-uses[spelling], forms[spelling])):
        word, form = lemma_of[spelling], forms[spelling]
        if shown[word] == lemmas[word] and form not in taken:
            shown[word] = form
            taken.add(form)
    return shown
