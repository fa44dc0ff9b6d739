"""Documents as word counts: from texts, from files, or from the generator."""

from torchmep.corpus.corpus import Corpus
from torchmep.corpus.sources import load_corpus, state_of_the_union
from torchmep.corpus.synthetic import synthetic

__all__ = ["Corpus", "load_corpus", "state_of_the_union", "synthetic"]
