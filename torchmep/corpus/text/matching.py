"""Find a given vocabulary's words among the spellings of texts, or among a matrix's words."""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np

from torchmep.corpus.text.spelling import (
    folded,
    on_each,
    spelled,
    unmarked,
    which_may_vary,
    with_dotless_i,
    without_greek_accents,
)


def _places(words: Sequence[str]) -> dict[str, int]:
    """Where each is first."""
    return dict(zip(reversed(words), reversed(range(len(words))), strict=True))


def _looked_up(words: Iterable[str], places: dict[str, int]) -> np.ndarray:
    return np.fromiter(map(places.get, words, repeat(-1)), np.int64)


def words_spelled(spellings: Sequence[str], vocabulary: Sequence[str]) -> np.ndarray:
    """The place in `vocabulary` of the word that each spelling counts for, or -1. The closest match wins."""
    as_spelled = on_each(spelled, vocabulary)
    lower = on_each(unmarked, as_spelled)
    keys = folded(lower)
    places = _places(vocabulary)
    for forms in lower, on_each(with_dotless_i, as_spelled), keys:
        if forms != vocabulary:
            for place, form in enumerate(forms):
                places.setdefault(form, places.get(lower[place], place))
    found = _looked_up(spellings, places)

    # An exact match settles it, unless a capital I has to be read first.
    is_open = (found < 0).tolist()
    varying = [place for place in which_may_vary(spellings) if is_open[place] or "I" in spellings[place]]
    own = [spellings[place] for place in varying]
    own_lower = on_each(unmarked, own)
    own_keys = folded(own_lower)
    best = _looked_up(on_each(with_dotless_i, own), places)
    for forms in own_lower, own_keys, on_each(without_greek_accents, own_keys):
        if forms != own:
            best = np.where(best < 0, _looked_up(forms, places), best)
    if (unaccented := on_each(without_greek_accents, keys)) != keys:
        best = np.where(best < 0, _looked_up(own_keys, _places(unaccented)), best)
    found[varying] = best
    return found


def columns_of(words: Sequence[str], known: Sequence[str]) -> list[int]:
    """Where each of `words` is among a matrix's `known` words, or -1. No column is given twice."""
    unclaimed = dict(zip(known, range(len(known)), strict=True))
    columns = [unclaimed.pop(word, -1) for word in words]
    if unclaimed and -1 in columns:
        unclaimed = {unicodedata.normalize("NFC", word): column for word, column in unclaimed.items()}
        for place, word in enumerate(words):
            if columns[place] < 0:
                columns[place] = unclaimed.pop(unicodedata.normalize("NFC", word), -1)
    return columns
