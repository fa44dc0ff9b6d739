from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_t
from sklearn.datasets import load_iris
from sklearn.mixture import BayesianGaussianMixture

import torchmep
from torchmep import GaussianMixtureVariational, InputError, MixturePrior, StringPath
from torchmep.models.mixture import design
from torchmep.paths.bound import certify

IRIS, SPECIES = load_iris(return_X_y=True)


def test_it_matches_scikit_learn_from_the_same_start(device):
    class FromSpecies(BayesianGaussianMixture):
        def _initialize_parameters(self, points, *_, **__):
            self._initialize(points, np.eye(3)[SPECIES])

    settings = {"weight_concentration_prior_type": "dirichlet_distribution", "weight_concentration_prior": 1}
    peer = FromSpecies(n_components=3, reg_covar=0, tol=0, max_iter=500, **settings)
    with pytest.warns(match="did not converge"):
        peer.fit(IRIS)
    model = GaussianMixtureVariational(IRIS, SPECIES).to(device)
    for _ in range(500):
        model.step(IRIS)
    for ours, theirs in zip(model.summary(), (peer.weights_, peer.means_, peer.covariances_), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-9)
    np.testing.assert_allclose(model.responsibilities.detach().cpu(), peer.predict_proba(IRIS), atol=1e-9)
    assert model.value(IRIS) == pytest.approx(-334.117618, abs=1e-6)
    np.testing.assert_allclose(model.weights * 153, [51.001054, 29.457807, 72.541140], atol=1e-5)


def test_with_one_component_the_elbo_is_the_evidence():
    points = np.random.default_rng(0).normal(3, 2, (9, 2))
    beta, nu, mean, scatter = 0.3, 4.0, np.array([1.0, -1.0]), np.array([[2, 0.5], [0.5, 1]])
    model = torchmep.fit_mixture(points, 1, prior=MixturePrior(2.0, beta, nu, mean, scatter))
    evidence = 0
    for point in points:  # the chain rule, with Student's predictive densities
        evidence += multivariate_t(mean, scatter * (beta + 1) / (beta * (nu - 1)), nu - 1).logpdf(point)
        scatter = scatter + beta / (beta + 1) * np.outer(point - mean, point - mean)
        mean, beta, nu = (beta * mean + point) / (beta + 1), beta + 1, nu + 1
    assert model.value(points) == pytest.approx(evidence, abs=1e-9)


def test_the_reference_optima_and_their_pass(three, tmp_path):
    points, a, b = three
    assert (a.value(points), b.value(points)) == pytest.approx((-291.586933, -296.697964), abs=1e-6)
    np.testing.assert_allclose(
        [a.means[:, 0], b.means[:, 0]], [[-6.059952, 2.754047], [-3.278551, 6.054866]], atol=1e-5
    )
    assert [1 + end.hessian(points).largest()[0] for end in (a, b)] == pytest.approx([0.516, 0.437], abs=1e-3)

    swapped = GaussianMixtureVariational(
        points, b.responsibilities.flip(1), MixturePrior(1, 0.01, covariance=1)
    )
    link = torchmep.connect(a, swapped, points)
    assert (link.verdict, link.certified) == ("barrier", True)
    assert 0 <= -309.029495 - link.profile.floor.min() < 0.01
    assert link.end_barriers == pytest.approx((17.4426, 12.3315), abs=0.01)
    assert link.line.elbo.min() == pytest.approx(-313.8640, abs=2e-3)
    assert link.saddle_elbo == pytest.approx(-309.029495, abs=1e-5)
    np.testing.assert_allclose(link.saddle.means[:, 0], [-4.280902, 4.373073], atol=1e-4)
    assert np.add(link.saddle_curvatures[:2], 1) == pytest.approx([1.202, 0.215], abs=1e-3)
    link.save(tmp_path / "path")
    assert torchmep.load(tmp_path / "path").saddle.value(points) == link.saddle_elbo


@given(st.integers(0, 10_000), st.integers(1, 3), st.sampled_from([1e-3, 1e3]))
def test_updates_rise_and_the_floor_is_under_the_sampled_elbo(seed, dimensions, tolerance):
    random = np.random.default_rng(seed)
    points = random.normal(size=(12, dimensions)) + 4 * random.integers(3, size=(12, 1))
    ends = [GaussianMixtureVariational(points, random.dirichlet([0.3] * 3, 12)) for _ in range(2)]
    for end in ends * 3:
        before = end.value(points)
        end.step(points)
        assert end.value(points) > before - 1e-10
    path = StringPath.between(*ends, beads=3)
    profile = certify(path, points, tolerance)
    for piece, floor in zip(pairwise(profile.position), profile.floor, strict=True):
        assert floor <= min(path.at(position).value(points) for position in np.linspace(*piece, 7)) + 1e-9


@pytest.mark.parametrize("correction", [None, torchmep.Correction()])
def test_offset_and_units_do_not_matter(correction):
    scales = np.array([1e-4, 1, 1e5, 7])
    plain, moved = (
        torchmep.fit_mixture(x, 2, seed=3, correction=correction) for x in (IRIS, (IRIS + 1e6) * scales)
    )
    assert plain.shift(moved) < 1e-5
    np.testing.assert_allclose(moved.means / scales - 1e6, plain.means, atol=1e-5)
    assert moved.value(None) + 150 * np.log(scales).sum() == pytest.approx(plain.value(None), abs=1e-5)


def test_points_too_many_to_cache_give_the_same_fit(monkeypatch):
    cached = torchmep.fit_mixture(IRIS, 2)
    monkeypatch.setattr(design, "_CACHED", 0)
    monkeypatch.setattr(design, "_CHUNK", 1000)
    assert torchmep.fit_mixture(IRIS, 2).shift(cached) < 1e-9


def test_a_saved_mixture_has_its_components_but_not_its_points(three, tmp_path):
    points, model, _ = three
    model.save(tmp_path / "model")
    assert points.values[5].tobytes() not in (tmp_path / "model").read_bytes()
    loaded = torchmep.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.means, model.means)
    with pytest.raises(InputError, match="other points"):
        loaded.elbo(points.values + 1)
    assert loaded.value(torch.tensor(points.values)) == model.value(points)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([1, 2, np.nan, 4], "row 2"),
        ([1, 2], "3 components"),
        (np.c_[IRIS, np.full(150, 0.1)], "constant"),
        (np.c_[IRIS, IRIS.sum(1)], "follows from"),
        (["a", "b", "c"], "numbers"),
    ],
)
def test_bad_points_are_refused(points, message):
    with pytest.raises(InputError, match=message):
        torchmep.fit_mixture(points, 3)
