"""From the `data` settings to a corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from torchmep.config import DataConfig
from torchmep.core.errors import InputError
from torchmep.corpus.corpus import Corpus
from torchmep.corpus.demo import paragraphs
from torchmep.corpus.matrix import distinct_words
from torchmep.corpus.options import FILE_KEYS, WORD_KEYS, Options
from torchmep.corpus.synthetic import SIZES, synthetic, synthetic_blocks


def options_of(config: DataConfig, vocabulary: Sequence[str] | None = None) -> Options:
    if config.columns is not None or config.name == "three":
        raise InputError("data.columns and data=three are points, for a mixture; add model=mixture")
    words = None if vocabulary is None else distinct_words(vocabulary)
    return Options(**{key: getattr(config, key) for key in (*FILE_KEYS, *WORD_KEYS)}, counted_words=words)


def load_corpus(config: DataConfig, vocabulary: Sequence[str] | None = None) -> Corpus:
    """The whole corpus that `config` names. With `vocabulary`, exactly those words count, except in a store."""
    options = options_of(config, vocabulary)
    if config.path is not None:
        from torchmep.corpus.reading import read_corpus

        return read_corpus(config.path, options)
    if config.name == "sotu":
        from torchmep.corpus.corpus import corpus_of

        options.allow_for_texts("data=sotu")
        return corpus_of(paragraphs(), options)
    note = "This is a made-up corpus with planted topics. For your own texts, set data.path=FILE."
    corpus = replace(synthetic(**_generator(config)), notes=(note,))
    return corpus if vocabulary is None else corpus.with_vocabulary(vocabulary)


def corpus_blocks(config: DataConfig) -> Iterator[Corpus]:
    """A built-in corpus, a block at a time."""
    return load_corpus(config).blocks() if config.name == "sotu" else synthetic_blocks(**_generator(config))


def _generator(config: DataConfig) -> dict[str, Any]:
    options_of(config).allow_only("the synthetic corpus (no data.path is set)")
    return {key: getattr(config, key) or size for key, size in SIZES.items()} | {"seed": config.seed}


def state_of_the_union(**options: Any) -> Corpus:
    """The demo corpus, `data=sotu`: paragraphs, with their year and president.

    Args:
        options: Which words count, as in `Corpus.from_texts`: `phrases=True` or `lemmas=True`, say.

    Example:
        >>> torchmep.state_of_the_union().metadata["year"].min()  # doctest: +SKIP
    """
    return load_corpus(DataConfig(name="sotu", **options))
