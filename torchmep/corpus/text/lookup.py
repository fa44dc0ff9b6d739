"""Find the words and phrases that a user types."""

from collections.abc import Sequence

import numpy as np

from torchmep.corpus.text.lemmas import lemmas_of
from torchmep.corpus.text.spelling import folded, normalised, spelled
from torchmep.corpus.text.tally import places_in
from torchmep.corpus.text.words import words_in
from torchmep.corpus.word_rules import WordRules, rules_of


def columns_for(spellings: Sequence[str], vocabulary: Sequence[str]) -> np.ndarray:
    """Where the word is that each spelling counts for under the vocabulary's rules, or -1."""
    return places_in(vocabulary, spellings, rules_of(vocabulary) or WordRules())


def entries_for(typed: Sequence[str], vocabulary: Sequence[str]) -> list[str | None]:
    """The vocabulary's entry for each word or phrase, under the vocabulary's rules, or None.

    Args:
        typed: Words in any letter case or spelling and, where lemmas were merged, in any inflection.
            A phrase may have spaces, hyphens or underscores.
        vocabulary: Of a corpus or a model.

    Example:
        >>> entries_for(["Tax", "health-care", "whale"], ["health care", "tax"])
        ['tax', 'health care', None]
    """
    rules = rules_of(vocabulary) or WordRules()

    def key(text: str) -> str:
        words = lemmas_of(words_in(text.replace("_", " ")), rules)
        return " ".join(folded(list(map(normalised, words))))

    def found(spellings: list[str]) -> list[str | None]:
        return [
            vocabulary[place] if place >= 0 else None for place in columns_for(spellings, vocabulary).tolist()
        ]

    entries = found([spelled(text).strip() for text in typed])
    keys = [key(text) for text, entry in zip(typed, entries, strict=True) if entry is None]
    by_key = dict(zip(keys, found(keys), strict=True))
    if " " in "".join(keys):
        compounds = {key(entry): entry for entry in reversed(vocabulary) if not entry.isalnum()}
        by_key = {wanted: entry or compounds.get(wanted) for wanted, entry in by_key.items()}
    return [entry or by_key.get(key(text)) for text, entry in zip(typed, entries, strict=True)]
