from dataclasses import replace

import numpy as np
import pytest
import torch

import torchmep
from torchmep import StringConfig, Target


def coarse(name, coupling=2.0, **changes):
    return replace(Target.named(name, coupling), points=201, nodes=41, **changes)


@pytest.mark.parametrize(
    ("target", "verdict", "optima"),
    [
        (coarse("gaussian"), "certified_convex", 1),
        (coarse("skewed"), "certified_convex", 1),
        (coarse("quartic", convexity=None), "no_violation_found", 1),
        (coarse("double_well", 0.5), "nonconvex_one_found", 1),
        (coarse("double_well", 2), "multiple_with_barrier", 2),
    ],
)
def test_verdicts_on_the_built_in_targets(target, verdict, optima):
    result = torchmep.convexity(target, starts=8)
    assert (result.verdict, len(result.optima), sum(result.hits)) == (verdict, optima, 8)
    assert result.checks.geodesic >= Target.named(*target.built_in).convexity  # inequality (4)
    assert verdict in str(result)


def test_a_false_claim_of_convexity_is_not_certified():
    result = torchmep.convexity(coarse("gaussian", convexity=0.3), starts=2)
    assert result.verdict == "no_violation_found"
    assert "C = 0.3 is wrong" in str(result)


def test_the_three_clusters_have_two_optima_and_a_barrier():
    points, prior = torchmep.three_clusters(), torchmep.MixturePrior(mean_precision=0.01, covariance=1)
    model = torchmep.fit_mixture(points, 2, prior=prior)
    result = torchmep.convexity(model, points)
    assert result.verdict == "multiple_with_barrier"
    assert result.elbos == pytest.approx([-291.586933, -296.697964], abs=1e-5)
    assert result.deepest.barrier == pytest.approx(12.3315, abs=0.01)
    assert max(result.curvatures) < 0
    assert (
        torchmep.convexity(model, points, starts=9, string=StringConfig(iterations=2)).verdict
        == "inconclusive"
    )


def test_five_blobs_have_many_optima_until_they_are_anchored():
    centres = np.repeat([(0, 0), (5, 0), (0, 5), (5, 5), (10, 2.5)], 60, axis=0)
    points, prior = (
        np.random.RandomState(0).randn(300, 2) + centres,
        torchmep.MixturePrior(1, 0.01, covariance=1),
    )
    fits = [torchmep.fit_mixture(points, 5, seed=seed, prior=prior) for seed in range(10)]
    assert len({round(fit.value(points), 2) for fit in fits}) > 1
    anchored = torchmep.CorrectedMixture(max(fits, key=lambda fit: fit.value(points)))
    assert len(torchmep.convexity(anchored, points, starts=5).optima) == 1


def test_lda_with_spare_topics_has_connected_optima(corpus, fits):
    assert torchmep.convexity(fits[0], corpus, starts=3).verdict == "multiple_connected"


def test_theorem_1_fails_for_one_binary_label():
    # Φ = λ(y − 2s)²/2 is convex for each s = ±1. With q(s) optimal, the ELBO depends on y's mean alone.
    def elbo(mean, sharpness):
        return torch.logaddexp(-sharpness * (mean - 2) ** 2 / 2, -sharpness * (mean + 2) ** 2 / 2)

    result = torchmep.convexity(torchmep.FunctionModel(elbo, [1.0]), 1.0, starts=6)
    assert sorted(optimum.x.item() for optimum in result.optima) == pytest.approx(
        [-1.998651, 1.998651], abs=1e-5
    )
    assert result.deepest.barrier == pytest.approx(1.307189, abs=1e-5)
    assert len(torchmep.convexity(torchmep.FunctionModel(elbo, [1.0]), 0.24, starts=6).optima) == 1


@pytest.mark.parametrize(
    ("offset", "precision", "theta", "eta", "smallest"),
    [
        (2, 1, 0, 0, -126.556444),
        (2, 1, 1, 1, -77.434853),
        (2, 1, 200, 0, 45.856701),
        (0.5, 10, 200, 0, -1.061464),
        (0, 100, 200, 0, 0.005),
    ],
)
def test_the_corrected_energy_is_not_convex_everywhere(offset, precision, theta, eta, smallest):
    def minus_energy(x):  # 100 points, without the terms that are linear in the precision
        return -(50 * x[1] * x[0] ** 2 - 50 * (1 + eta) * x[1].log() + theta * x[0] ** 4)

    hessian = torchmep.FunctionModel(minus_energy, [offset, precision]).hessian(None)
    assert -hessian.largest(1)[0] == pytest.approx(smallest, abs=1e-6)
