import numpy as np
import pytest

import torchmep
from torchmep import CorrectedMixture, Correction, InputError, MixturePrior


@pytest.mark.parametrize(
    ("correction", "objective", "means", "variances"),
    [
        (Correction(), -291.785343, [-6.060446, 2.755512], [0.885220, 11.316069]),
        (Correction(stiffness=0), -291.607604, [-6.059937, 2.754123], None),
        (Correction(shrinkage=1, sharpness=2), -819.240307, [-6.013767, 2.965615], [0.965328, 10.031095]),
    ],
)
def test_reference_fits(three, correction, objective, means, variances):
    points, pilot, other = three
    model, climb = CorrectedMixture(pilot, pilot.towards(other, 0.2).responsibilities, correction), []
    for _ in range(60):
        model.step(points)
        climb.append(model.value(points))
    assert np.diff(climb).min() > -1e-9
    assert climb[-1] == pytest.approx(objective, abs=1e-6)
    np.testing.assert_allclose(model.means[:, 0], means, atol=2e-6)
    if variances:
        np.testing.assert_allclose(model.covariances.ravel(), variances, atol=2e-6)


def test_the_anchors_and_theta_come_from_the_best_pilot_whatever_the_seed(three, tmp_path):
    prior = MixturePrior(mean_precision=0.01, covariance=1)
    for seed in 0, 5:
        torchmep.fit_mixture(three[0], 2, seed=seed, prior=prior, correction=Correction()).save(
            tmp_path / "model"
        )
        model = torchmep.load(tmp_path / "model")
        order = model.anchors[:, 0].argsort()
        np.testing.assert_allclose(
            (model.anchors + model.design.centre)[order, 0], [-6.061387, 2.754588], atol=1e-5
        )
        np.testing.assert_allclose(model.theta[order], [95.556953, 0.958305], rtol=1e-5)
        assert model.value(three[0]) == pytest.approx(-291.785343, abs=1e-6)


def test_fits_with_different_pilots_are_not_connected(three):
    with pytest.raises(InputError, match="one pilot"):
        torchmep.connect(CorrectedMixture(three[1]), CorrectedMixture(three[2]), three[0])


def test_anchors_leave_one_optimum_and_moving_ones_do_not(three):
    points, a, b = three
    assert len(torchmep.convexity(CorrectedMixture(a), points, starts=8).optima) == 1
    moving = [CorrectedMixture(a, end.responsibilities, Correction("moving", shrinkage=1)) for end in (a, b)]
    link = torchmep.connect(*moving, points, string=torchmep.StringConfig(beads=5, schedule="converge"))
    assert (link.verdict, link.certified) == ("barrier", False)


def test_a_pilot_with_an_empty_component_warns(three):
    with pytest.warns(UserWarning, match="empty component"):
        CorrectedMixture(torchmep.GaussianMixtureVariational(three[0], np.zeros(100, int), components=2))
