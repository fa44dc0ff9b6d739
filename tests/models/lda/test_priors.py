"""Priors that are learned, and priors that differ among topics."""

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.stats import dirichlet_multinomial

import torchmep
from tests.helpers import (
    arrays,
    best_phi,
    random_corpus,
    random_model,
    recovery,
    textbook_elbo,
)
from torchmep import Corpus, InputError, SVIConfig
from torchmep.models.conjugate.priors import learned_alpha, learned_eta

ALPHA = np.array([0.03, 0.1, 0.3, 0.9])


@pytest.fixture(scope="module")
def uneven():
    random = np.random.default_rng(0)
    topics = random.dirichlet(np.full(300, 0.03), 4)
    return Corpus.from_counts(random.multinomial(60, random.dirichlet(ALPHA, 1200) @ topics)), topics


def test_the_fixed_points_maximise_the_marginal_likelihood():
    random = np.random.default_rng(1)
    counts = random.multinomial(30, random.dirichlet(ALPHA, 300))
    alpha, eta = torch.ones(4), 1.0
    for turn in range(30):
        alpha, eta = (
            learned_alpha(torch.tensor(counts), alpha, turn),
            learned_eta(torch.tensor(counts.T), eta),
        )
    for learned in alpha.numpy(), np.array([eta]):
        best = minimize(
            lambda logs: -dirichlet_multinomial.logpmf(counts, np.exp(logs) * np.ones(4), 30).sum(),
            0 * learned.astype(float),
        )
        np.testing.assert_allclose(learned, np.exp(best.x), rtol=0.01)


def test_planted_priors_are_learned_saved_and_resumed(uneven, tmp_path):
    corpus, _ = uneven
    model = torchmep.fit(corpus, 4, alpha="auto", eta="auto")
    np.testing.assert_allclose(np.sort(model.alpha), ALPHA, rtol=0.3)
    assert model.eta == pytest.approx(0.03, rel=0.4)
    torchmep.check_model(model, corpus.take(slice(40)))
    model.save(tmp_path / "model")
    loaded = torchmep.load(tmp_path / "model")
    assert (loaded.alpha.tolist(), loaded.recipe.settings["alpha"]) == (model.alpha.tolist(), "auto")


def test_the_elbo_is_the_textbooks_under_an_uneven_prior():
    corpus = random_corpus(0)
    model = random_model(corpus, 4, 0, ALPHA, dtype=torch.float64)
    lam, gamma = arrays(model)
    assert model.value(corpus) == pytest.approx(
        textbook_elbo(corpus.counts.toarray(), lam, gamma, best_phi(lam, gamma), ALPHA, 0.1)
    )


def test_two_learned_fits_are_connected_under_one_prior(uneven):
    corpus = uneven[0].take(slice(300))
    a, b = (torchmep.fit(corpus, 4, alpha="auto", seed=seed) for seed in (0, 1))
    link = torchmep.connect(a, b.relabelled([1, 2, 3, 0]), corpus)
    assert (link.certified, link.verdict in ("flat", "same_optimum")) == (True, True)
    for bead in link.path.models:
        np.testing.assert_allclose(bead.alpha, (a.alpha + torchmep.align(a, b).alpha) / 2)


def test_the_estimator_keeps_what_its_first_chunk_learned(uneven):
    counts, estimator = uneven[0].counts, torchmep.LDA(4, doc_topic_prior="auto", random_state=0)
    learned = estimator.partial_fit(counts[:600]).doc_topic_prior_
    assert np.ptp(learned) > 0.3
    np.testing.assert_array_equal(estimator.partial_fit(counts[600:]).doc_topic_prior_, learned)
    with pytest.raises(InputError, match="give a number"):
        torchmep.LDA("auto").fit(counts)


def test_a_short_chain_learns_its_priors_too(uneven):
    assert np.ptp(torchmep.fit(uneven[0], 4, alpha="auto", svi=SVIConfig(sweeps=5)).alpha) > 0


@pytest.mark.parametrize("seed", range(3))
def test_a_survey_keeps_a_small_topic_that_warm_chains_melt(uneven, seed):
    corpus, topics = uneven
    result = torchmep.survey(corpus.take(slice(500)), 4, runs=2, paths=False, seed=seed)
    assert (np.sqrt(topics) @ np.sqrt(result.recommended.word_probabilities()).T).max(1).min() > 0.85
    assert "dead" not in [row.status for row in result.stability]


def test_a_survey_learns_alpha_where_that_predicts_better_unless_it_is_given(uneven):
    learned, given = (
        torchmep.survey(uneven[0].take(slice(250)), 4, runs=2, paths=False, alpha=alpha).recommended
        for alpha in (None, 0.1)
    )
    assert learned.alpha.max() > 10 * learned.alpha.min()
    assert given.alpha == 0.1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": [0.1, 0.2]}, "2 values for 3"),
        ({"eta": "learn"}, "model.eta"),
        ({"alpha": "auto", "svi": SVIConfig(start="random")}, "sweeps"),
    ],
)
def test_bad_priors_are_refused(corpus, settings, message):
    with pytest.raises(InputError, match=message):
        torchmep.fit(corpus, 3, **settings)


def test_a_single_fit_parts_the_topics_that_its_sweeps_merged(monkeypatch):
    corpus = torchmep.synthetic(500, 500, 20, 100)

    def found():
        return np.mean(
            [recovery(torchmep.fit(corpus, 20, seed=seed), corpus.true_topics) > 0.85 for seed in range(6)]
        )

    assert found() == 1
    monkeypatch.setattr("torchmep.models.conjugate.start._MOVES", ())
    assert found() < 1
