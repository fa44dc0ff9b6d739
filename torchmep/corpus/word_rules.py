"""How texts become counts of a vocabulary. The rules travel on it: to a corpus's models, and into their files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class Phrase(NamedTuple):
    shown: str
    words: tuple[str, ...]


@dataclass(frozen=True)
class WordRules:
    counts_mentions: bool = False  # whether the words in mentions and e-mail addresses count, and "RT"
    lemma_languages: tuple[str, ...] = ()  # the first whose dictionary has a word gives its lemma
    unmerged: tuple[
        str, ...
    ] = ()  # words that stay themselves, though a dictionary has another lemma for them
    phrases: tuple[Phrase, ...] = ()  # where two overlap, the earlier is joined


RULES_OF_VERSION_1 = WordRules(counts_mentions=True)


class Vocabulary(list[str]):
    """Words, with the rules that they were counted by. A plain list leaves the rules to the corpus."""

    def __init__(self, words: Iterable[str], rules: WordRules) -> None:
        super().__init__(words)
        self.rules = rules


def rules_of(vocabulary: object) -> WordRules | None:
    return vocabulary.rules if isinstance(vocabulary, Vocabulary) else None


def with_rules_of(source: object, words: list[str]) -> list[str]:
    """`words`, with the rules of the vocabulary `source` if it has any."""
    return Vocabulary(words, source.rules) if isinstance(source, Vocabulary) else words


def counts_alike(first: Sequence[str], second: object) -> bool:
    """Whether counts over one vocabulary will do for the other."""
    if first is second:
        return True
    rules = rules_of(first), rules_of(second)
    return isinstance(second, list) and first == second and (None in rules or rules[0] == rules[1])


def recorded_rules(vocabulary: Sequence[str]) -> dict[str, Any]:
    """JSON, to be saved beside the words."""
    rules = rules_of(vocabulary)
    return {"word_rules": rules and dict(vars(rules))}


def restored(words: list[str], record: Mapping[str, Any]) -> list[str]:
    """Saved words, with the rules that `record` has from `recorded_rules`."""
    if "word_rules" not in record:
        return Vocabulary(words, RULES_OF_VERSION_1)
    if (saved := record["word_rules"]) is None:
        return words
    rules = WordRules(
        counts_mentions=saved["counts_mentions"],
        lemma_languages=tuple(saved["lemma_languages"]),
        unmerged=tuple(saved["unmerged"]),
        phrases=tuple(Phrase(shown, tuple(parts)) for shown, parts in saved["phrases"]),
    )
    return Vocabulary(words, rules)


def in_a_row(words: Iterable[str]) -> str:
    """Words to be read on one line. Commas show where a phrase ends."""
    words = list(words)
    return (", " if any(" " in word for word in words) else " ").join(words)
