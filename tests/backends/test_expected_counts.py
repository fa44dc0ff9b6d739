import numpy as np
import pytest
import torch
from scipy.special import digamma, gammaln, xlogy

import torchmep
from tests.helpers import arrays, best_factors, best_phi, random_corpus, random_model, recovery
from torchmep import Corpus, InputError, LDAVariational
from torchmep.backends.choice import backend_for
from torchmep.backends.protocol import Shapes
from torchmep.models.topic.corpora import counts_of

TOPICS = [1, 2, 7, 16, 17, 32, 100, 300]


def bead_of(model, device):
    lam, gamma = (parameter.to(device, copy=True) for parameter in model.point())
    return Shapes(lam, gamma, lam.sum(1).digamma())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("prior", [1e-6, 0.005, 0.1, 3.0])
@pytest.mark.parametrize("topics", TOPICS)
def test_several_beads_get_the_textbook_update_and_lose_no_token(topics, prior, dtype, backend_and_device):
    corpus, is_double = random_corpus(topics, documents=70, words=45), dtype == torch.float64
    models = [random_model(corpus, topics, seed, prior, prior, dtype, shape=0.1) for seed in (1, 2)]
    counts, alpha, tolerance = (
        corpus.counts.toarray(),
        np.linspace(1, 2, topics) * prior,
        1e-9 if is_double else 2e-4,
    )
    beads = [bead_of(model, backend_and_device[1]) for model in models]
    entropies = backend_for(*backend_and_device).expected_counts(
        counts_of(corpus), beads, (prior, torch.tensor(alpha)), with_entropy=True
    )
    for model, bead, entropy in zip(models, beads, entropies, strict=True):
        phi = best_phi(*arrays(model))
        for ours, theirs in zip(bead[:2], best_factors(counts, phi, alpha, prior), strict=True):
            np.testing.assert_allclose(ours.cpu(), theirs, rtol=tolerance, atol=tolerance)
        kept = (bead.gamma.cpu().numpy() - alpha).sum(1)
        np.testing.assert_allclose(kept, counts.sum(1), atol=tolerance * (1 + 2 * prior))
        # Float32 gives only an estimate.
        slack = 1e-8 if is_double else 1e-4 * counts.sum()
        assert entropy == pytest.approx(-xlogy(counts[:, :, None] * phi, phi).sum(), rel=1e-9, abs=slack)


def test_a_token_whose_weights_all_underflow_is_redone_in_log_space(backend_and_device):
    corpus = Corpus.from_counts(np.array([[3, 0], [0, 2]]))
    opposed = [[1e-6, 9.0], [9.0, 1e-6]]  # each document is sure of the topic that its word rules out
    model = LDAVariational(opposed, opposed[::-1], corpus, alpha=1e-6, eta=1e-6).to(backend_and_device[1])
    model.backend = backend_and_device[0]
    model.step(corpus)
    np.testing.assert_allclose(model.gamma.detach().sum(1).cpu(), [3, 2], rtol=1e-5)
    np.testing.assert_allclose(model.lam.detach().sum(0).cpu(), [3, 2], rtol=1e-5)


@pytest.mark.parametrize("spread", [1, 20])
@pytest.mark.parametrize("prior", [1e-6, 0.1, 2.0])
@pytest.mark.parametrize("topics", TOPICS)
def test_local_steps_reach_the_references_fixed_point(topics, prior, spread, backend_and_device):
    corpus = random_corpus(topics, documents=30, words=150)
    model, counts = random_model(corpus, topics, 2, prior, prior, shape=0.1), counts_of(corpus)
    alpha, heights = torch.tensor(prior * np.geomspace(1, 1 / spread, topics)), []
    for name, device in backend_and_device, ("torch", "cpu"):
        bead = bead_of(model, device)._replace(gamma=counts.even_gamma(alpha).to(device))
        backend_for(name, device).infer(counts, bead, alpha, 100)
        gamma = bead.gamma.cpu().double()
        np.testing.assert_allclose((gamma - alpha).sum(1), counts.lengths, atol=2e-3)
        logs = [
            rows.digamma() - rows.sum(1, keepdim=True).digamma()
            for rows in (gamma, model.lam.detach().double())
        ]
        words = (torch.tensor(corpus.counts.toarray()) * (logs[0][:, :, None] + logs[1]).logsumexp(1)).sum()
        heights.append(
            float(words + ((alpha - gamma) * logs[0] + gamma.lgamma()).sum() - gamma.sum(1).lgamma().sum())
        )
    assert (heights[0] - heights[1]) / corpus.tokens == pytest.approx(0, abs=2e-3)


@pytest.mark.parametrize("topics", [1, 5, 32, 100])
def test_sums_equal_scipys(topics, backend_and_device):
    backend, (start, end) = (
        backend_for(*backend_and_device),
        1e-3 + np.random.default_rng(0).gamma(0.5, 3, (2, 31, topics)),
    )
    first, second = (torch.tensor(values, device=backend_and_device[1]) for values in (start, end))
    assert backend.log_gamma_sum(first) == pytest.approx(gammaln(start).sum(), rel=1e-12, abs=1e-11)
    np.testing.assert_allclose(backend.row_totals(first).cpu(), start.sum(1))
    slopes = [((end - start) * part).sum() for part in (digamma(start), digamma(end) - digamma(start))]
    np.testing.assert_allclose(
        backend.digamma_slopes([first, first], [second, first]), [slopes, [0, 0]], 1e-10, 1e-9
    )


def test_a_whole_fit_and_path_run_through_the_chosen_back_end(backend_and_device, monkeypatch):
    (name, device), corpus = backend_and_device, torchmep.synthetic(100, 100, 3, 40)
    if name != "numba":
        monkeypatch.setattr("torchmep.backends.numba.backend.Workspace", None)
        monkeypatch.setattr("torchmep.backends.numba.backend.NumbaChains", None)
    a, b = (torchmep.fit(corpus, 4, seed=seed, backend=name, device=device) for seed in (0, 1))
    assert recovery(a, corpus.true_topics).min() > 0.9
    link = torchmep.connect(a, b, corpus, string=torchmep.StringConfig(beads=7, better=False))
    assert link.certified
    assert link.barrier_per_token < 0.01


def test_an_unknown_back_end_lists_the_known_ones(corpus):
    with pytest.raises(InputError, match=r"auto, .*numba.*torch"):
        torchmep.fit(corpus, backend="jax")
