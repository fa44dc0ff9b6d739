"""Count a vocabulary's words among tokens, by its rules."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, compress, islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from torchmep.corpus.text.lemmas import lemmas_of
from torchmep.corpus.text.matching import words_spelled
from torchmep.corpus.text.mentions import MARK, unmentioned, without_mentions
from torchmep.corpus.text.spelling import at_inner_signs
from torchmep.corpus.text.tokens import BREAK, Tokens, matches_of
from torchmep.corpus.text.words import words_in
from torchmep.corpus.word_rules import WordRules, rules_of

if TYPE_CHECKING:
    from torchmep.corpus.text.joining import Finder


def places_in(
    vocabulary: Sequence[str], spellings: Sequence[str], rules: WordRules, lemmas: Sequence[str] | None = None
) -> np.ndarray:
    """Where the word is that each spelling counts for, or -1: one spelled so, or else one with its lemma."""
    places = words_spelled(spellings, vocabulary)
    if not rules.lemma_languages:
        return places
    lemmas = lemmas or lemmas_of(spellings, rules)
    others = list(compress(lemmas, (places < 0).tolist()))
    known = dict(zip(spellings, lemmas, strict=True))
    new = [word for word in vocabulary if word not in known]
    known |= dict(zip(new, lemmas_of(new, rules), strict=True))
    places[places < 0] = words_spelled(others, list(map(known.__getitem__, vocabulary)))
    return places


class Terms:
    """Some texts' spellings, and after them the phrases of `rules`."""

    def __init__(self, spellings: list[str], rules: WordRules, lemmas: list[str] | None = None) -> None:
        """`lemmas` are those of the spellings without mentions, if they are at hand."""
        self.rules, self.spellings, self._words = rules, spellings, without_mentions(spellings)
        self._lemmas = lemmas or lemmas_of(self._words, rules)
        self.phrases = [phrase.shown for phrase in rules.phrases]

    @cached_property
    def _finder(self) -> tuple[Finder, np.ndarray]:
        """And the number that it has for each spelling."""
        from torchmep.corpus.text.joining import Finder  # loads Numba

        parts = lemmas_of(
            list(chain.from_iterable(phrase.words for phrase in self.rules.phrases)), self.rules
        )
        distinct = list(dict.fromkeys(parts))
        part_of = words_spelled(self._lemmas, distinct).astype(np.int32) + 1
        numbers = iter((words_spelled(parts, distinct) + 1).tolist())
        phrases = [list(islice(numbers, len(phrase.words))) for phrase in self.rules.phrases]
        return Finder(phrases, len(distinct) + 1), part_of

    def joined(self, tokens: Tokens) -> Tokens:
        """With each phrase's term in place of its first word, and breaks in place of the others."""
        if not self.phrases:
            return tokens
        finder, part_of = self._finder
        joined = finder(part_of.take(tokens.numbers)).joined(tokens.numbers, len(part_of))
        return Tokens(np.maximum(joined, 0), tokens.starts, [])

    def places(self, vocabulary: Sequence[str]) -> np.ndarray:
        """Where the word is that each term counts for, or -1."""
        places = places_in(vocabulary, self._words + self.phrases, self.rules, self._lemmas + self.phrases)
        return np.where(places == vocabulary.index(BREAK), -1, places) if BREAK in vocabulary else places

    def parts(self) -> dict[int, list[str]]:
        """For the spellings that the vocabulary's own reader may have taken for several words, those."""
        parts = at_inner_signs(self._words)
        if self.rules.counts_mentions and self._words is not self.spellings:
            marked = ((row, word) for row, word in enumerate(self.spellings) if word.startswith(MARK))
            parts |= {row: words_in(unmentioned(mention)) for row, mention in marked}
        return parts


class Tally:
    """Counts `vocabulary` in any tokens that have the spellings of `terms`."""

    def __init__(self, terms: Terms, vocabulary: list[str]) -> None:
        self.terms, self.vocabulary, self._places = terms, vocabulary, terms.places(vocabulary)
        self.matches = matches_of(self._places, len(vocabulary))  # terms × words
        cut = {row: parts for row, parts in terms.parts().items() if self._places[row] < 0}
        self._is_any_cut = bool(cut)
        if cut:
            rows = np.repeat(list(cut), list(map(len, cut.values())))
            places = places_in(vocabulary, list(chain.from_iterable(cut.values())), terms.rules)
            self.matches += matches_of(rows, len(self._places)).T @ matches_of(places, len(vocabulary))

    @classmethod
    def of(cls, spellings: list[str], vocabulary: list[str]) -> Tally:
        return cls(Terms(spellings, rules_of(vocabulary) or WordRules()), vocabulary)

    def __call__(self, tokens: Tokens) -> sparse.csr_matrix:
        return stacked(map(self._counts, map(self.terms.joined, tokens.pieces())))

    def _counts(self, terms: Tokens) -> sparse.csr_matrix:
        if self._is_any_cut:
            return terms.counts(np.arange(len(self._places)), len(self._places)) @ self.matches
        return terms.counts(self._places, len(self.vocabulary))


def stacked(blocks: Iterable[sparse.csr_matrix]) -> sparse.csr_matrix:
    """One above another, with each row sorted."""
    ordered = [block.tocsc().tocsr() for block in blocks]  # the quickest way to sort
    return ordered[0] if len(ordered) == 1 else sparse.vstack(ordered, "csr")


class TokensInMemory(NamedTuple):
    tokens: Tokens

    def take(self, rows: np.ndarray) -> TokensInMemory:
        return TokensInMemory(self.tokens.take(rows))

    def over(self, vocabulary: list[str]) -> sparse.csr_matrix:
        return Tally.of(self.tokens.spellings, vocabulary)(self.tokens)
