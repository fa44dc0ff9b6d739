from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.sparse import identity
from scipy.special import gammaln

import torchmep
from tests.helpers import recovery, same_parameters
from torchmep import Corpus
from torchmep.backends.choice import backend_for
from torchmep.backends.protocol import Boosts
from torchmep.core.threads import using_threads
from torchmep.models.conjugate import start
from torchmep.models.topic.corpora import counts_of


@pytest.fixture
def sparse(monkeypatch):
    monkeypatch.setattr("torchmep.backends.numba.gibbs.chains._MOST_DENSE_TOPICS", 0)


@pytest.fixture(params=["dense", "sparse"])
def either_sweep(request):
    if request.param == "sparse":
        request.getfixturevalue("sparse")


def swept(backend_and_device, counts, alpha, eta, sweeps, seeds=(0,), momentum=False, boosts=None):
    alpha = torch.tensor(alpha, dtype=torch.float64).repeat(len(seeds), 1)
    counts = counts_of(Corpus.from_counts(counts))
    chains = backend_for(*backend_and_device).chains(
        counts, alpha.shape[1], seeds, backend_and_device[1], boosts
    )
    for sweep in range(sweeps):
        chains.sweep(sweep, alpha, alpha.new_full((len(seeds),), eta), 1.0, momentum)
    return chains


@pytest.mark.parametrize("topics", [1, 5, 17, 100, 500])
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


@pytest.mark.parametrize("temperature", [1.0, 1.5])
def test_numbas_sweeps_draw_with_the_references_odds(either_sweep, temperature):
    # In each document a light token draws against a heavy one, which a boost draws to one topic.
    counts, shares = np.tile([[1e-3, 0, 0.9, 0], [0, 1e-3, 0, 0.5]], (10_000, 1)), []
    amounts = torch.tensor([1e6, 1e6, 4e5, 1e5, 3e5, 1e6], dtype=torch.float64)
    boosts = Boosts(torch.tensor([2, 19, 2, 19, 7, 11]), torch.tensor([2, 3, 0, 1, 0, 1]), amounts)
    counts = counts_of(Corpus.from_counts(np.pad(counts, [(0, 0), (0, 1)])))
    filler = Boosts(torch.arange(21), torch.full((21,), 4), torch.linspace(1e6, 2e6, 21, dtype=torch.float64))
    for backend in "numba", "torch":
        chains = backend_for(backend, "cpu").chains(
            counts, 21, [0], "cpu", Boosts(*map(torch.cat, zip(boosts, filler, strict=True)))
        )
        for number in range(3):
            chains.sweep(number, torch.linspace(0.4, 0.05, 21)[None], torch.tensor([1e4]), temperature, False)
        tokens = chains.tokens(0)
        shares.append((tokens.word * 21 + tokens.topic).bincount(minlength=84) / 10_000)
    torch.testing.assert_close(*shares, rtol=0.05, atol=0.015)


def test_the_sparse_sweep_leaves_a_tokens_own_count_out(sparse):
    # Each token has its word and its document to itself, so only α is left.
    chains = swept(("numba", "cpu"), identity(8000, dtype=int), np.linspace(0.01, 0.05, 19), 0.01, 1)
    odds = np.linspace(0.01, 0.05, 19)
    np.testing.assert_allclose(chains.by_word[0].mean(0), odds / odds.sum(), atol=0.012)


def test_the_dense_sweeps_lead_follows_its_formula():
    counts = torchmep.synthetic(100, 80).counts
    chains = [swept(("numba", "cpu"), counts, [0.1] * 17, 0.1, sweeps, momentum=True) for sweeps in (2, 3, 4)]
    before, now = (each.by_word[0].numpy() for each in chains[:2])
    lead = 0.9 * (now - before) * np.minimum(now, before) / (np.maximum(now, before) + 1)
    lead[now.sum(1) < 15.5] = 0
    np.testing.assert_allclose(chains[2].state()[4][:, :17], lead, atol=1e-3)


def test_momentum_speeds_the_sparse_sweep(sparse):
    counts = torchmep.synthetic(300, 100, 8, 100).counts
    plain, led = (
        swept(("numba", "cpu"), counts, [0.1] * 8, 0.1, 5, [0], flag).by_word[0] for flag in (False, True)
    )
    assert led.square().sum() > 1.1 * plain.square().sum()


def test_a_chain_is_the_same_on_any_threads_and_after_a_restore(either_sweep, monkeypatch):
    monkeypatch.setattr("torchmep.backends.numba.gibbs.layout._LEAST_BLOCK", 100)
    monkeypatch.setattr("torchmep.backends.numba.gibbs.chains._TOKENS_A_TASK", 500)
    counts, alpha = torchmep.synthetic(200, 300).counts * 0.7, torch.full((1, 7), 0.1, dtype=torch.float64)
    unbroken = swept(("numba", "cpu"), counts, [0.1] * 7, 0.1, 6, momentum=True)
    with using_threads(3):
        stopped, resumed = (swept(("numba", "cpu"), counts, [0.1] * 7, 0.1, n, momentum=True) for n in (4, 0))
        resumed.restore([array.copy() for array in stopped.state()])
        for number in 4, 5:
            resumed.sweep(number, alpha, alpha[0, :1], 1.0, True)
        assert resumed.by_word[0].equal(unbroken.by_word[0])


def test_a_chain_of_version_1_keeps_its_counts(either_sweep):
    saved = Path(__file__).parents[1] / "released" / "version_1"
    arrays = torchmep.Checkpoint(saved / "checkpoint_sweeps.safetensors").load()["arrays"]
    chains = backend_for("numba", "cpu").chains(counts_of(Corpus.read(saved / "texts.csv")), 3, [0], "cpu")
    chains.restore(arrays)
    for table, old in zip((chains.by_word[0], chains.by_document[0]), arrays[2:4], strict=True):
        np.testing.assert_allclose(table, old[:, :3], atol=1e-3)
