"""The words of a corpus's texts: its spellings, with variants and inflections merged."""

from functools import cached_property

import numpy as np

from torchmep.corpus.text.lemmas import shown_for_lemmas
from torchmep.corpus.text.merging import TURKIC, merged
from torchmep.corpus.text.spelling import AFTER_APOSTROPHE
from torchmep.corpus.text.tokens import Numbering


class Lexicon:
    """Word 0 is the break, which also stands for every mention."""

    def __init__(
        self, spellings: list[str], lemmas: list[str] | None, uses: np.ndarray, languages: list[str]
    ) -> None:
        """The `spellings` are without mentions, and `lemmas` and `uses` have an entry for each."""
        self.spellings, self.lemmas, self.languages = spellings, lemmas or spellings, languages
        self._uses, self._has_lemmas = uses, lemmas is not None
        numbering = Numbering()
        self.word_of = numbering(merged(self.lemmas, uses, languages))  # for each spelling
        self.words = numbering.seen()

    @cached_property
    def forms(self) -> list[str]:
        """Each spelling as it is shown, with its inflection."""
        if self._has_lemmas:
            return merged(self.spellings, self._uses, self.languages)
        return list(map(self.words.__getitem__, self.word_of.tolist()))

    def shown(self) -> list[str]:
        """Each word as it is shown."""
        return (
            shown_for_lemmas(self.words, self.word_of, self.forms, self._uses)
            if self._has_lemmas
            else self.words
        )

    def with_phrases(self, phrases: list[str]) -> tuple[list[str], np.ndarray]:
        """The words with the phrases added, and the word of each spelling and then of each phrase."""
        if not phrases:
            return self.words, self.word_of
        numbering = Numbering(*self.words)
        numbers = numbering(phrases)
        return numbering.seen(), np.concatenate([self.word_of, numbers])

    @cached_property
    def is_suffix(self) -> np.ndarray:
        """Whether each word is a Turkish ending, cut off at an apostrophe."""
        if not TURKIC.intersection(self.languages):
            return np.zeros(len(self.words), bool)
        follows = [spelling.startswith(AFTER_APOSTROPHE) for spelling in self.spellings]
        return 2 * np.bincount(self.word_of, self._uses * follows) > np.bincount(self.word_of, self._uses)
