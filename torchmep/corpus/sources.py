"""From the `data` settings to a corpus."""

from collections.abc import Sequence

from torchmep.config import GENERATOR_KEYS, DataConfig
from torchmep.corpus.corpus import Corpus
from torchmep.corpus.demo import paragraphs
from torchmep.corpus.matrix import distinct_words
from torchmep.corpus.options import FILE_KEYS, WORD_KEYS, Options
from torchmep.corpus.synthetic import synthetic
from torchmep.errors import InputError


def load_corpus(config: DataConfig, vocabulary: Sequence[str] | None = None) -> Corpus:
    """The whole corpus that `config` names. With `vocabulary`, exactly those words are counted."""
    if config.columns is not None or config.name == "three":
        raise InputError("data.columns and data=three are points, for a mixture; add model=mixture")
    words = None if vocabulary is None else distinct_words(vocabulary)
    options = Options(**{key: getattr(config, key) for key in (*FILE_KEYS, *WORD_KEYS)}, counted_words=words)
    if config.path is not None:
        from torchmep.corpus.reading import read_corpus

        return read_corpus(config.path, options)
    if config.name == "sotu":
        from torchmep.corpus.texts import corpus_of

        options.allow_for_texts("data=sotu")
        return corpus_of(paragraphs(), options)
    options.allow_only("the synthetic corpus (no data.path is set)")
    sizes = {key: getattr(config, key) for key in GENERATOR_KEYS if getattr(config, key) is not None}
    corpus = synthetic(**sizes, seed=config.seed)
    return corpus if words is None else corpus.with_vocabulary(words)


def state_of_the_union() -> Corpus:
    """The demo corpus, `data=sotu`: paragraphs, with their year and president."""
    return load_corpus(DataConfig(name="sotu"))
