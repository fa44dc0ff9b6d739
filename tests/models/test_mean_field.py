import numpy as np
import pytest
import torch

import torchmep
from torchmep import InputError, MeanFieldVariational, Target
from torchmep.models.mean_field.grid import random_factors, solve

pytestmark = pytest.mark.filterwarnings("ignore:The target has mass")


@pytest.mark.parametrize(
    ("name", "coupling", "means", "variances", "free_energy", "kl", "agreement", "curvature"),
    [
        ("gaussian", 0, [1, -2], [0.5, 1], -1.491303, 0.635747, 4e-5, 0.2),
        ("quartic", 0, [1.098195, -0.901805], 0.336601, -1.634733, 0.568797, 4e-5, 0.5),
        ("skewed", 0, [-0.579552] * 2, 0.656573, -0.834060, 0.074997, 4e-5, None),
        ("double_well", 2, [1.041490] * 2, 0.185446, -1.901701, 0.710631, 2e-3, 1.219),
        ("double_well", 0.5, [0, 0], 0.832745, -1.359852, 0.085994, 2e-3, None),
    ],
)
def test_reference_solutions(name, coupling, means, variances, free_energy, kl, agreement, curvature):
    solution = torchmep.solve_mean_field(Target.named(name, coupling))
    np.testing.assert_allclose(np.abs(solution.means) if coupling else solution.means, means, atol=1e-5)
    np.testing.assert_allclose(solution.variances, variances, atol=1e-5)
    assert (solution.free_energy, solution.kl) == pytest.approx((free_energy, kl), abs=1e-5)
    model = MeanFieldVariational.from_grid(solution)
    assert -model.value(None) == pytest.approx(free_energy, abs=agreement)
    if curvature:
        assert -model.hessian().largest(1)[0] == pytest.approx(curvature, abs=2e-3)


def test_a_gaussian_in_three_dimensions_has_its_closed_form():
    precision = torch.tensor([[2, 0.5, 0.3], [0.5, 1, 0.2], [0.3, 0.2, 3]], dtype=torch.float64)
    centre = torch.tensor([1, 0, -1])
    solution = torchmep.solve_mean_field(
        Target(lambda x: ((x - centre) @ precision * (x - centre)).sum(-1) / 2, 3)
    )
    np.testing.assert_allclose(solution.means, centre, atol=1e-6)
    np.testing.assert_allclose(solution.variances, 1 / precision.diag(), atol=1e-6)
    assert solution.kl == pytest.approx(
        (precision.diag().log().sum() - precision.logdet()).item() / 2, abs=1e-6
    )


def test_sweeps_never_raise_the_free_energy():
    target = Target.named("double_well")
    energies = [solve(target, random_factors(target, 4), sweeps).free_energy for sweeps in range(1, 12)]
    assert np.diff(energies).max() < 1e-12


@pytest.mark.parametrize(("coupling", "is_symmetric"), [(1.19, True), (1.21, False)])
def test_the_symmetric_solution_loses_stability_where_it_should(coupling, is_symmetric):
    assert (
        abs(torchmep.solve_mean_field(Target.named("double_well", coupling)).means[0]) < 1e-4
    ) == is_symmetric


def test_curvature_along_geodesics():
    gaussian = MeanFieldVariational.gaussian
    softest = np.linalg.eigh([[2, 1.2], [1.2, 1]])[1][:, 0]
    target = Target.named("gaussian")
    assert gaussian(target, 0, 1).geodesic_curvature(gaussian(target, softest, 1)) == pytest.approx(0.2)
    target = Target.named("double_well", 0.5)
    assert gaussian(target, -1, 0.3).geodesic_curvature(gaussian(target, 1, 0.3)) == pytest.approx(
        -1.42, abs=0.005
    )


def test_modes_are_kept_only_for_a_symmetric_target():
    def symmetric(point):
        x, y = point.unbind(-1)
        return ((x - 1) ** 2 + (y + 1) ** 2) / 2 + (x + y) ** 4 / 4

    np.testing.assert_allclose(torchmep.solve_mean_field(Target(symmetric)).modes, [1, -1], atol=1e-5)
    for name, expected in (
        ("skewed", [-0.426303, -0.473935, -0.540169]),
        ("quartic", [1.25, 1.177410, 1.125798]),
    ):
        target = Target.named(name)
        found = target.mode()[0], torchmep.solve_mean_field(target).modes[0], target.means[0]
        assert found == pytest.approx(expected, abs=1e-5)


def test_the_double_wells_barrier(tmp_path):
    a, b = (torchmep.fit_mean_field(Target.named("double_well"), seed) for seed in (0, 1))
    assert a.distance(b) == pytest.approx(2.9721, abs=1e-3)
    assert a.geodesic_curvature(b) == pytest.approx(-2.348, abs=2e-3)
    link = torchmep.connect(a, b)
    assert (link.verdict, link.certified) == ("barrier", False)
    assert link.barrier == pytest.approx(0.5418, abs=0.002)
    assert link.line_barrier == pytest.approx(2.5925, abs=0.002)
    assert link.saddle_curvatures[0] == pytest.approx(0.543, abs=2e-3)
    assert all((bead.quantiles.diff() > 0).all() for bead in link.path.beads)
    link.save(tmp_path / "path")
    assert torchmep.load(tmp_path / "path").saddle.value(None) == link.saddle_elbo


def test_bad_targets_are_refused_and_a_narrow_grid_warns():
    with pytest.raises(InputError, match="not finite"):
        torchmep.solve_mean_field(Target(lambda x: x.sum(-1).log()))
    with pytest.raises(InputError, match=r"x\[\.\.\., 0\]"):
        torchmep.solve_mean_field(Target(lambda x: x[0] ** 2))
    with pytest.raises(InputError, match="points"):
        Target(torch.sum, 3, points=801)
    with pytest.warns(UserWarning, match="widen the bounds"):
        torchmep.solve_mean_field(Target(lambda x: x.square().sum(-1) / 50))
