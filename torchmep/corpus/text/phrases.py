"""Which phrases a corpus has: those that it shows, and those that the user names."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import regex

from torchmep.corpus.text.lexicon import Lexicon
from torchmep.corpus.text.spelling import AFTER_APOSTROPHE, normalised, spelled
from torchmep.corpus.text.stop_words import StopWords, are_among, language_stop_words
from torchmep.corpus.text.tokens import Tokens
from torchmep.corpus.text.words import words_in
from torchmep.corpus.word_rules import Phrase

LONGEST_LINK = 3  # letters of a stop word inside a phrase: of, the, für
_NOT_CONTENT = regex.compile(r"\P{L}*|[\p{Latin}\p{Greek}\p{Cyrillic}]|.*\s.*", regex.DOTALL)


def typed(entries: Iterable[str], tokenised: bool) -> list[Phrase]:
    """A user's entries with the tokens that a text would have for them, longest first."""
    phrases = [
        Phrase(
            " ".join(normalised(entry).split()),
            tuple(spelled(entry).split() if tokenised else words_in(entry)),
        )
        for entry in entries
    ]
    return sorted(phrases, key=lambda phrase: (-len(phrase.words), phrase))


def learned(tokens: Tokens, lexicon: Lexicon, stops: StopWords, least_documents: int) -> list[Phrase]:
    """The collocations of `tokens`, each in its commonest form."""
    from torchmep.corpus.text.collocations import Roles, collocations, learning_sample  # loads Numba

    words = lexicon.words
    # Even where stop words count, "of the" is no phrase.
    is_stop = are_among(words, stops.words | language_stop_words(lexicon.languages))
    is_content = np.array(
        [(len(word) > 1 and word.isalpha()) or not _NOT_CONTENT.fullmatch(word) for word in words]
    )
    is_short = np.array([len(word) <= LONGEST_LINK and word.isalpha() for word in words])
    is_usable = ~are_among(words, stops.extra)
    roles = Roles(is_content & ~is_stop & ~lexicon.is_suffix & is_usable, is_stop & is_short & is_usable)

    def form(spelling: int) -> str:
        return (
            AFTER_APOSTROPHE * tokens.spellings[spelling].startswith(AFTER_APOSTROPHE)
            + lexicon.forms[spelling]
        )

    phrases = []
    for spelled_as in collocations(learning_sample(tokens), lexicon.word_of, roles, least_documents):
        uses: Counter[tuple[str, ...]] = Counter()
        for spellings, times in spelled_as.items():
            uses[tuple(map(form, spellings))] += times
        parts = max(sorted(uses), key=uses.__getitem__)
        shown = " ".join(parts).removeprefix(AFTER_APOSTROPHE).replace(f" {AFTER_APOSTROPHE}", "'")
        phrases.append(Phrase(shown, tuple(part.removeprefix(AFTER_APOSTROPHE) for part in parts)))
    return phrases
