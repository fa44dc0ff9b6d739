"""Learn phrases: words that stand together far more often than chance would have it.

A pair's score is its normalised pointwise mutual information, log(p(a, b) / (p(a) p(b))) / -log p(a, b):
0 by chance, and 1 for words that never come apart.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from torchmep.corpus.text.joining import Finder, Found
from torchmep.corpus.text.tokens import Tokens

SAMPLE_TOKENS = 4_000_000
LEAST_USES = 5
# The least score at few and at many uses. Chance gives rare pairs high scores.
USES, LEAST_SCORES = (LEAST_USES, 50), (0.6, 0.42)
LEAST_LONGER_SHARE = 0.5  # of a pair's uses, that a third word must come with
MOST_LINKS = 2

Words = tuple[int, ...]


class Roles(NamedTuple):
    """Masks of the words."""

    is_content: np.ndarray  # may begin or end a phrase
    is_link: np.ndarray  # may stand inside one, as "of" does


def learning_sample(tokens: Tokens) -> Tokens:
    """All documents, or a random part of about SAMPLE_TOKENS. A longer document is cut off."""
    if tokens.starts[-1] <= SAMPLE_TOKENS:
        return tokens
    wanted = int(len(tokens) * SAMPLE_TOKENS / tokens.starts[-1]) + 1
    sample = tokens.take(np.sort(np.random.default_rng(0).choice(len(tokens), wanted, replace=False)))
    numbers = sample.numbers[: 2 * SAMPLE_TOKENS]
    numbers[-1] = 0
    return Tokens(numbers, np.minimum(sample.starts, len(numbers)), sample.spellings)


def collocations(
    sample: Tokens, word_of: np.ndarray, roles: Roles, least_documents: int
) -> list[Counter[Words]]:
    """For each phrase, how often it has each sequence of spellings. The longer and stronger come first.

    `word_of` gives each spelling's word, or 0 for a break.
    """
    words, size = word_of.take(sample.numbers), len(roles.is_content)

    def established(phrases: list[Words]) -> tuple[list[Words], Found]:
        """Those that are still common once the earlier ones have been joined."""
        found = Finder(phrases, size)(words)
        is_common = _is_common(
            found.phrases,
            np.searchsorted(sample.starts, found.starts, "right"),
            len(phrases),
            least_documents,
        )
        starts, lengths, numbers = (values[is_common[found.phrases]] for values in found)
        kept = [phrase for phrase, common in zip(phrases, is_common, strict=True) if common]
        return kept, Found(starts, lengths, np.cumsum(is_common)[numbers] - 1)

    pairs, found = established(_strong_pairs(words, roles, size))
    joined, added = found.joined(words, size), (0, len(pairs))
    with_pairs = Roles(np.pad(roles.is_content, added, constant_values=True), np.pad(roles.is_link, added))
    longer = [
        tuple(word for unit in units for word in (pairs[unit - size] if unit >= size else [unit]))
        for units in (_strong_pairs(joined[joined >= 0], with_pairs, size) if pairs else ())
    ]
    phrases, found = established(longer + pairs)
    spelled: list[Counter[Words]] = [Counter() for _ in phrases]
    for length in np.unique(found.lengths).tolist():
        of_length = found.lengths == length
        spellings = (sample.numbers[found.starts[of_length] + offset].tolist() for offset in range(length))
        for (phrase, *numbers), uses in Counter(
            zip(found.phrases[of_length].tolist(), *spellings, strict=True)
        ).items():
            spelled[phrase][tuple(numbers)] = uses
    return spelled


def _is_common(phrases: np.ndarray, documents: np.ndarray, size: int, least_documents: int) -> np.ndarray:
    """The occurrences come by phrase, and then by document."""
    is_new = (np.diff(phrases, prepend=-1) != 0) | (np.diff(documents, prepend=-1) != 0)
    uses, spread = np.bincount(phrases, minlength=size), np.bincount(phrases[is_new], minlength=size)
    return (uses >= LEAST_USES) & (spread >= least_documents)


def _strong_pairs(units: np.ndarray, roles: Roles, first_phrase: int) -> list[Words]:
    """Two units with the links between them, strongest first. If there are phrases, exactly one unit is."""
    uses = np.bincount(units, minlength=len(roles.is_content))
    total, has_phrases = uses[1:].sum(), len(uses) > first_phrase
    may_end = roles.is_content & (uses >= LEAST_USES)
    places = np.flatnonzero((~roles.is_link).take(units))
    ends = units.take(places)
    is_end = may_end.take(ends)
    is_pair = is_end[:-1] & is_end[1:]
    if has_phrases:
        is_pair &= (ends[:-1] >= first_phrase) != (ends[1:] >= first_phrase)
    pairs = np.flatnonzero(is_pair)
    starts, gaps = places[pairs], places[pairs + 1] - places[pairs] - 1

    ranked: list[tuple[float, int, list[int]]] = []
    for gap in range(MOST_LINKS + 1):
        rows, together = _repeated(units, starts[gaps == gap], [may_end, *[roles.is_link] * gap, may_end])
        first, last = uses[rows[:, 0]], uses[rows[:, -1]]
        scores = np.log(together / first * total / last) / np.log(total / together)
        is_strong = scores >= np.interp(np.log(together), np.log(USES), LEAST_SCORES)
        if has_phrases:
            is_strong &= together >= LEAST_LONGER_SHARE * np.where(rows[:, 0] >= first_phrase, first, last)
        ranked += zip(*(values[is_strong].tolist() for values in (-scores, -together, rows)), strict=True)
    return [tuple(row) for _, _, row in sorted(ranked)]


def _repeated(
    units: np.ndarray, starts: np.ndarray, masks: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The common sequences that begin at `starts`, and their uses. Each place in them has a mask of its units."""
    if not len(starts):
        return np.empty((0, len(masks)), np.int64), starts
    shape = [np.count_nonzero(mask) for mask in masks]
    digits = [(np.cumsum(mask) - 1)[units[starts + offset]] for offset, mask in enumerate(masks)]
    keys, uses = np.unique(np.ravel_multi_index(digits, shape), return_counts=True)
    common = zip(masks, np.unravel_index(keys[uses >= LEAST_USES], shape), strict=True)
    return np.column_stack([np.flatnonzero(mask)[digit] for mask, digit in common]), uses[uses >= LEAST_USES]
