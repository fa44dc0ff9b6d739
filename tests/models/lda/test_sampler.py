from itertools import product

import numpy as np
import pytest
from scipy.special import gammaln

import torchmep
from tests.helpers import recovery, same_parameters
from torchmep import Corpus
from torchmep.kernels.simd import aligned_zeros
from torchmep.kernels.threads import using_threads
from torchmep.models.lda import start
from torchmep.models.lda.documents import Documents
from torchmep.models.lda.momentum import Momentum
from torchmep.models.lda.sampler import Sampler


@pytest.mark.parametrize("topics", [1, 5, 17, 100])
@pytest.mark.parametrize("weight", [1, 0.37, 1000])
def test_sweeps_keep_every_token(topics, weight):
    counts = torchmep.synthetic(60, 80).counts * weight
    sampler = Sampler(Documents.of(Corpus.from_counts(counts)), topics, 0.1, 0.1, seed=0)
    for sweep in range(5):
        sampler.sweep(sweep)
    for table, axis in (sampler.by_word, 0), (sampler.by_document, 1):
        np.testing.assert_allclose(table[:, :topics].sum(1), np.asarray(counts.sum(axis)).ravel(), 1e-4, 1e-4)
    np.testing.assert_allclose(sampler.totals, sampler.by_word.sum(0), 1e-3, 1e-2)


def test_a_documents_tokens_agree_as_often_as_the_posterior_says():
    # With a huge η, words say nothing, and each document's topics follow the Dirichlet-multinomial.
    topics, alpha = 3, 0.5
    weights = {
        draw: np.exp(gammaln(np.bincount(draw, minlength=topics) + alpha).sum())
        for draw in product(range(topics), repeat=3)
    }
    expected = sum(weights[(k, k, k)] for k in range(topics)) / sum(weights.values())
    sampler = Sampler(Documents.of(Corpus.from_counts(np.ones((20_000, 3), int))), topics, alpha, 1e4, seed=0)
    for sweep in range(15):
        sampler.sweep(sweep)
    assert (sampler.by_document.max(1) == 3).mean() == pytest.approx(expected, abs=0.012)


def test_a_corpus_above_the_budget_starts_from_a_sample(corpus, monkeypatch):
    whole = torchmep.fit(corpus, 6)
    monkeypatch.setattr(start, "MEMORY_BUDGET", 200_000)
    sampled = torchmep.fit(corpus, 6)
    assert (sampled.lam - sampled.eta).sum().item() == pytest.approx(corpus.tokens, rel=1e-3)
    assert whole.perplexity(corpus) != sampled.perplexity(corpus) < 1.05 * whole.perplexity(corpus)


def test_a_stalled_chain_restarts_from_the_leading_vectors(monkeypatch):
    monkeypatch.setattr("torchmep.models.lda.start._FEWEST_TOKENS", 0)
    monkeypatch.setattr("torchmep.models.lda.start._STALLED_GAIN", 9)
    corpus, models = torchmep.synthetic(3000, 2000, 40, 100), []
    for threads in 1, 2:
        with using_threads(threads):
            models.append(torchmep.fit(corpus, 40, svi=torchmep.SVIConfig(sweeps=60)))
    assert same_parameters(*models)
    assert recovery(models[0], corpus.true_topics).min() > 0.85
    assert models[0].lam.sum().item() == pytest.approx(corpus.tokens + 0.1 * 40 * 2000, rel=1e-3)


@pytest.mark.parametrize("topics", [3, 17])
def test_momentum_follows_its_formula_and_is_taken_back(topics):
    before, now = np.random.default_rng(topics).poisson(np.geomspace(0.1, 50, 40)[:, None], (2, 40, topics))
    table = aligned_zeros(40, topics, np.float32)
    table[:, :topics] = before
    momentum = Momentum(table)
    assert not momentum.run_ahead().any()
    table[:, :topics] = now
    lead = 0.9 * (now - before) * np.minimum(now, before) / (np.maximum(now, before) + 1)
    lead[before.sum(1) < 16] = 0
    np.testing.assert_allclose(momentum.run_ahead()[:topics], lead.sum(0), atol=1e-3)
    np.testing.assert_allclose(table[:, :topics], now + lead, atol=1e-4)
    momentum.fall_back()
    np.testing.assert_allclose(table[:, :topics], now, atol=1e-4)
