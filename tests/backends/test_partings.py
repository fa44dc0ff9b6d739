import numpy as np
import torch

from torchmep import Corpus
from torchmep.backends.choice import backend_for
from torchmep.models.topic.corpora import counts_of


def test_a_topic_of_two_themes_is_parted_between_them():
    # Three themes of 20 words each, and a document has one. The first topic has two of them.
    themes = np.arange(600) // 200
    counts = np.random.default_rng(0).poisson(np.kron(np.eye(3), np.ones(20))[themes])
    results = []
    for name in "numba", "torch":
        backend = backend_for(name, "cpu")
        chains = backend.chains(counts_of(Corpus.from_counts(counts)), 2, [0], "cpu")
        chains.deal(0, chains.tokens(0).word // 40)
        sides, gains = backend.partings(chains.tokens(0), (chains.by_word[0], chains.by_document[0]), 2, 0)
        assert sides[:40, 0].tolist() == [bool(sides[0, 0])] * 20 + [not sides[0, 0]] * 20
        results.append(gains)
    torch.testing.assert_close(*results, rtol=0, atol=0.02)
    assert results[0][0] > 0.9 > 0.05 > results[0][1]
