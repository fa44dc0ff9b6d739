"""Choose the vocabulary of texts and its rules. The tokens may be on disk, and are read a piece at a time."""

from dataclasses import replace
from os import PathLike

import numpy as np

from torchmep.corpus.documents import listed
from torchmep.corpus.options import WORD_KEYS, Options
from torchmep.corpus.text import phrases
from torchmep.corpus.text.languages import content_elsewhere, languages_of
from torchmep.corpus.text.lemmas import lemmas_of, lemmatised
from torchmep.corpus.text.lexicon import Lexicon
from torchmep.corpus.text.mentions import MARK, without_mentions
from torchmep.corpus.text.pruning import WordUse, kept_words, least_documents
from torchmep.corpus.text.stop_words import StopWords, language_code, language_stop_words
from torchmep.corpus.text.tally import Tally, Terms
from torchmep.corpus.text.tokens import Tokens
from torchmep.corpus.text.word_lists import entries_of
from torchmep.corpus.vocabulary_files import read_vocabulary
from torchmep.corpus.word_rules import Phrase, Vocabulary, WordRules, rules_of

_LEMMA_KEYS = ("lemmas", "language")


def chosen_words(tokens: Tokens, tokenised: bool, options: Options) -> tuple[Tally, list[str]]:
    """What counts the vocabulary, and notes."""
    words = options.counted_words
    if words is None and isinstance(options.vocabulary, str | PathLike):
        words = read_vocabulary(options.vocabulary)
    uses = tokens.uses()
    if words is None:
        tally, notes = _from_the_texts(tokens, uses, tokenised, options)
    else:
        vocabulary, notes = _given(words, tokens, uses, tokenised, options)
        tally = Tally.of(tokens.spellings, vocabulary)
    if not tally.terms.rules.counts_mentions and MARK in "".join(tokens.spellings):
        mentions = uses[[spelling.startswith(MARK) for spelling in tokens.spellings]].sum()
        notes.append(f"Dropped the mentions, e-mail addresses and retweet marks: {mentions:,}.")
    return tally, notes


def _given(
    words: list[str], tokens: Tokens, uses: np.ndarray, tokenised: bool, options: Options
) -> tuple[list[str], list[str]]:
    notes, effective = [f"Counted exactly the {len(words):,} words of the given vocabulary."], ["phrases"]
    if rules_of(words) is None:
        rules = WordRules()
        if options.lemmas:
            languages = _languages(tokens, options)
            rules, _, merging = lemmatised(
                without_mentions(tokens.spellings), uses, languages, language_stop_words(languages)
            )
            notes, effective = notes + merging, [*effective, *_LEMMA_KEYS]
        # An imported model's own reader may have counted its pairs of words as well as the words.
        has_phrases = options.vocabulary is not None or options.phrases
        spaced = [word for word in words if has_phrases and " " in word]
        joined = _several(phrases.typed(spaced, tokenised)) + _own_phrases(options, tokenised)
        words = Vocabulary(words, replace(rules, phrases=tuple(joined)))
    else:
        effective = []
    unused = [key for key in options.given(WORD_KEYS) if key not in effective]
    return words, notes + [f"So data.{key} has no effect." for key in unused]


def _from_the_texts(
    tokens: Tokens, uses: np.ndarray, tokenised: bool, options: Options
) -> tuple[Tally, list[str]]:
    languages = _languages(tokens, options)
    stops, spellings = StopWords.of(options, languages), without_mentions(tokens.spellings)
    rules, lemmas, notes = (
        lemmatised(spellings, uses, languages, stops.words) if options.lemmas else (WordRules(), None, [])
    )
    extra = _extra_stop_words(options, tokenised)
    single = [word for entry in extra if len(entry.words) == 1 for word in entry.words]
    stops = stops._replace(extra=frozenset([*lemmas_of(single, rules), *(entry.shown for entry in extra)]))
    lexicon = Lexicon(spellings, lemmas, uses, languages)

    own = _own_phrases(options, tokenised)
    least = least_documents(len(tokens), options)
    found = phrases.learned(tokens, lexicon, stops, least) if options.phrases is True else []
    rules = replace(rules, phrases=tuple(dict.fromkeys(_several(extra) + own + found)))
    terms = Terms(tokens.spellings, rules, lexicon.lemmas)
    use = _word_use(tokens, terms, lexicon, tokenised)
    words, pruning = kept_words(use, stops, options)
    if options.phrases:
        notes += _phrase_notes(use, own + found, own + _several(extra))
    return Tally(terms, Vocabulary(words, rules)), pruning + notes


def _languages(tokens: Tokens, options: Options) -> list[str]:
    return languages_of(tokens) if options.language is None else [language_code(options.language)]


def _several(entries: list[Phrase]) -> list[Phrase]:
    return [entry for entry in entries if len(entry.words) > 1]


def _own_phrases(options: Options, tokenised: bool) -> list[Phrase]:
    if isinstance(options.phrases, bool):
        return []
    usage = "data.phrases takes true, a list of phrases or a file of them"
    entries = entries_of(options.phrases, usage, has_phrases=True)
    return _several(phrases.typed((entry.replace("_", " ") for entry in entries), tokenised))


def _extra_stop_words(options: Options, tokenised: bool) -> list[Phrase]:
    if options.extra_stop_words is None:
        return []
    usage = "data.extra_stop_words takes a list of words, as in [said,mr], or a file of them"
    return phrases.typed(entries_of(options.extra_stop_words, usage, bool(options.phrases)), tokenised)


def _word_use(tokens: Tokens, terms: Terms, lexicon: Lexicon, tokenised: bool) -> WordUse:
    words, word_of = lexicon.with_phrases(terms.phrases)
    places = np.where(word_of > 0, word_of, -1)
    uses, spread, documents = np.zeros(len(words)), np.zeros(len(words)), 0
    for piece in tokens.pieces():
        counts = terms.joined(piece).counts(places, len(words))
        uses += counts.T @ np.ones(counts.shape[0])
        spread += np.bincount(counts.indices, minlength=len(words))
        documents += int(np.count_nonzero(np.diff(counts.indptr)))
    added = (0, len(words) - len(lexicon.words))
    return WordUse(
        words=words,
        shown=lexicon.shown() + words[len(lexicon.words) :],
        tokens=uses,
        spread=spread,
        is_suffix=np.pad(lexicon.is_suffix, added),
        is_content=np.pad(
            content_elsewhere(tokens, lexicon.spellings, lexicon.word_of, lexicon.languages), added
        ),
        documents=documents,
        tokenised=tokenised,
    )


def _phrase_notes(use: WordUse, joined: list[Phrase], typed: list[Phrase]) -> list[str]:
    uses = dict(zip(use.words, use.tokens.tolist(), strict=True))
    seen = sorted(
        {phrase.shown for phrase in joined if uses[phrase.shown]}, key=lambda shown: (-uses[shown], shown)
    )
    examples = f", such as {listed(seen[:3])}" if seen else ""
    notes = [f"Joined {len(seen):,} phrase{'s' * (len(seen) != 1)}{examples} (data.phrases)."]
    if lacking := [phrase.shown for phrase in typed if not uses[phrase.shown]]:
        notes.append(f"The texts lack the phrases {listed(lacking)}.")
    return notes
