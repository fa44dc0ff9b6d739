from itertools import product

import numpy as np
import pytest
import torch
from scipy.special import gammaln

import torchmep
from tests.helpers import recovery, same_parameters
from torchmep import Corpus
from torchmep.backends.choice import backend_for
from torchmep.backends.numba.momentum import Momentum
from torchmep.backends.numba.simd import aligned_zeros
from torchmep.backends.protocol import Boosts
from torchmep.core.threads import using_threads
from torchmep.models.conjugate import start
from torchmep.models.topic.corpora import counts_of


def swept(backend_and_device, counts, alpha, eta, sweeps, seeds=(0,), momentum=False, boosts=None):
    alpha = torch.tensor(alpha, dtype=torch.float64).repeat(len(seeds), 1)
    counts = counts_of(Corpus.from_counts(counts))
    chains = backend_for(*backend_and_device).chains(
        counts, alpha.shape[1], seeds, backend_and_device[1], boosts
    )
    for sweep in range(sweeps):
        chains.sweep(sweep, alpha, alpha.new_full((len(seeds),), eta), 1.0, momentum)
    return chains


@pytest.mark.parametrize("topics", [1, 5, 17, 100])
@pytest.mark.parametrize("weight", [1, 0.37, 1000])
def test_sweeps_keep_every_token(topics, weight, backend_and_device):
    counts = torchmep.synthetic(60, 80).counts * weight
    chains = swept(backend_and_device, counts, [0.1] * topics, 0.1, 5, momentum=True)
    tokens = chains.tokens(0)
    for table, axis in (chains.by_word[0].cpu(), 0), (chains.by_document[0].cpu(), 1):
        np.testing.assert_allclose(table.sum(1), np.asarray(counts.sum(axis)).ravel(), 1e-4, 1e-4)
        np.testing.assert_allclose(
            table.sum(0), np.bincount(tokens.topic.cpu(), tokens.weight.cpu(), topics), 1e-3, 1e-2
        )


def test_a_chain_depends_on_its_seed_alone(backend_and_device):
    counts = torchmep.synthetic(60, 80).counts
    together, alone = (
        swept(backend_and_device, counts, [0.1] * 4, 0.1, 6, seeds, True) for seeds in ([3, 4], [4])
    )
    assert together.by_word[1].equal(alone.by_word[0])
    assert not together.by_word[0].equal(alone.by_word[0])


def test_a_documents_tokens_agree_as_often_as_the_posterior_says(backend_and_device):
    # With a huge η, words say nothing, and each document's topics follow the Dirichlet-multinomial.
    alpha = [0.2, 0.5, 1.0]
    weights = {
        draw: np.exp(gammaln(np.bincount(draw, minlength=3) + alpha).sum())
        for draw in product(range(3), repeat=3)
    }
    expected = [weights[(k, k, k)] / sum(weights.values()) for k in range(3)]
    chains = swept(backend_and_device, np.ones((20_000, 3), int), alpha, 1e6, 25)
    np.testing.assert_allclose((chains.by_document[0] == 3).double().mean(0).cpu(), expected, atol=0.012)


def test_boosts_act_as_a_prior_and_are_not_counted(backend_and_device):
    # The prior is so strong that it is the topics: (0.75, 0.25) and (0.5, 0.5). A document is one token.
    boosts = Boosts(torch.tensor([0]), torch.tensor([0]), torch.tensor([2e5], dtype=torch.float64))
    counts = np.tile(np.eye(2, dtype=int), (2000, 1))
    chains = swept(backend_and_device, counts, [1.0, 1.0], 1e5, 2, boosts=boosts)
    np.testing.assert_allclose(chains.by_word[0].cpu() / 2000, [[0.6, 0.4], [1 / 3, 2 / 3]], atol=0.035)
    np.testing.assert_allclose(chains.by_word[0].sum(1).cpu(), 2000)


def test_a_corpus_above_the_budget_starts_from_a_sample(corpus, monkeypatch):
    whole = torchmep.fit(corpus, 6)
    monkeypatch.setattr(start, "MEMORY_BUDGET", 200_000)
    sampled = torchmep.fit(corpus, 6)
    assert (sampled.lam - sampled.eta).sum().item() == pytest.approx(corpus.tokens, rel=1e-3)
    assert whole.perplexity(corpus) != sampled.perplexity(corpus) < 1.05 * whole.perplexity(corpus)


def test_a_stalled_chain_restarts_from_the_leading_vectors(monkeypatch):
    monkeypatch.setattr("torchmep.models.conjugate.start._FEWEST_TOKENS", 0)
    monkeypatch.setattr("torchmep.models.conjugate.start._STALLED_GAIN", 9)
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
