"""The CPU's update in shards, panels and spans of words, which only a large corpus would reach by itself."""

import numpy as np
import pytest
import torch
from scipy.special import xlogy

from tests.helpers import arrays, best_factors, best_phi, random_corpus, random_model
from torchmep.backends.numba import update
from torchmep.core.threads import using_threads
from torchmep.models.topic.corpora import counts_of


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("topics", "prior"), [(7, 0.1), (20, 0.1), (20, 1e-6)])
def test_its_parts_add_up_to_the_textbook_update_on_any_number_of_threads(topics, prior, dtype, monkeypatch):
    for name, size in {
        "ENTRIES_A_WORD": 5,
        "LEAST_SHARD": 1,
        "WORD_SPAN": 500,
        "CACHED": 1,
        "PANEL": 1,
    }.items():
        monkeypatch.setattr(update, f"_{name}", size)
    monkeypatch.setattr(update, "_LEAST_RUN", 3)
    corpus, results = random_corpus(0, documents=90, words=53), []
    model, counts = random_model(corpus, topics, 1, prior, prior, dtype, shape=0.1), counts_of(corpus)
    for threads in 1, 2, 3:
        shapes = tuple(part.clone() for part in model.point())
        with using_threads(threads):
            entropy = model.factors().update(counts, [shapes], with_entropy=True)[0]
        results.append([*(part.tolist() for part in shapes), entropy])
    assert results[0] == results[1] == results[2]

    space = update.Workspace(counts, topics, np.dtype(np.float32))
    assert min(len(space.shards), len(space.word_spans), counts.width // space.tiling.words) > 2
    dense, phi = corpus.counts.toarray(), best_phi(*arrays(model))
    expected = *best_factors(dense, phi, prior, prior), -xlogy(dense[:, :, None] * phi, phi).sum()
    tolerance = 1e-9 if dtype == torch.float64 else 2e-4
    for ours, theirs in zip(results[0], expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * np.max(theirs))
