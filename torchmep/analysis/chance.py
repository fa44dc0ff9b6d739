"""How alike two runs' topics are when the documents have no topics at all."""

from itertools import permutations

import numpy as np
from scipy.sparse import csr_matrix

from torchmep.analysis.stability import DEAD, SIMILAR, counterparts
from torchmep.config import ModelConfig
from torchmep.corpus import Corpus
from torchmep.models.lda.model import LDAVariational
from torchmep.models.lda.sampler import draws
from torchmep.trainers.svi import SVITrainer

_RUNS = 4
_TOKENS = 40_000  # chance falls with size, so a sample errs on the safe side
_MARGIN, _HIGHEST = 0.1, 0.9


def shuffled(corpus: Corpus, seed: int) -> Corpus:
    """The same lengths and word frequencies, with the tokens dealt to the documents at random."""
    entries = corpus.counts.tocoo()
    repeats = draws(entries.data, most=256)
    weights, rows, words = (
        np.repeat(part, repeats) for part in (entries.data / repeats, entries.row, entries.col)
    )
    return Corpus.from_counts(
        csr_matrix((weights, (np.random.default_rng(seed).permutation(rows), words)), entries.shape)
    )


def similarity_threshold(model: LDAVariational, corpus: Corpus) -> float:
    """The similarity at which a topic counts as found. A small corpus repeats its own noise, so needs more."""
    size = max(int(len(corpus) * _TOKENS / corpus.tokens), 10 * model.topics)
    noise = shuffled(corpus.take(np.random.default_rng(0).permutation(len(corpus))[:size]), 0)
    if not noise.tokens:
        return SIMILAR
    settings = ModelConfig(topics=model.topics, alpha=model.alpha, eta=model.eta)
    runs = model.each(lambda seed: SVITrainer().run(noise, settings, seed), range(_RUNS))
    scores = np.reshape(
        model.each(lambda pair: counterparts(*pair)[0], permutations(runs, 2)), (_RUNS, _RUNS - 1, -1)
    )
    is_alive = np.array([run.topic_shares() >= DEAD / model.topics for run in runs])
    return float(np.clip(np.median(scores, axis=1)[is_alive].max() + _MARGIN, SIMILAR, _HIGHEST))
