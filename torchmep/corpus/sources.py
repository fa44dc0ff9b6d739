"""From the `data` settings to a corpus."""

from collections.abc import Sequence

from torchmep.config import GENERATOR_KEYS, DataConfig
from torchmep.corpus.corpus import Corpus
from torchmep.corpus.synthetic import synthetic


def load_corpus(config: DataConfig, vocabulary: Sequence[str] | None = None) -> Corpus:
    """The whole corpus that `config` names. With `vocabulary`, exactly those words are counted."""
    sizes = {key: getattr(config, key) for key in GENERATOR_KEYS if getattr(config, key) is not None}
    corpus = synthetic(**sizes, seed=config.seed)
    return corpus if vocabulary is None else corpus.with_vocabulary(vocabulary)
