import math

import pytest
import torch

import torchmep
from torchmep import FunctionModel, InputError

A, B = [-0.558224, 1.441726], [0.623499, 0.028038]
TERMS = [
    [-200, -100, -170, 15],
    [-1, -1, -6.5, 0.7],
    [0, 0, 11, 0.6],
    [-10, -10, -6.5, 0.7],
    [1, 0, -0.5, -1],
    [0, 0.5, 1.5, 1],
]


def muller_brown(point):
    """The surface of Müller and Brown (1979), upside down."""
    height, a, b, c, x, y = point.new_tensor(TERMS)
    dx, dy = point[0] - x, point[1] - y
    return -(height * torch.exp(a * dx**2 + b * dx * dy + c * dy**2)).sum()


def joined(function, start, end, **settings):
    return torchmep.connect(FunctionModel(function, start), FunctionModel(function, end), **settings)


@pytest.mark.parametrize(
    ("scale", "dtype"), [(1, torch.float32), (1e-3, torch.float64), (1e3, torch.float64)]
)
def test_the_saddle_of_muller_brown_is_found_at_any_scale(scale, dtype):
    link = joined(lambda point: scale * muller_brown(point), *torch.tensor([A, B], dtype=dtype))
    assert (link.verdict, link.certified, link.saddle_converged, len(link.path)) == (
        "barrier",
        False,
        True,
        15,
    )
    assert link.saddle_elbo / scale == pytest.approx(40.664844, abs=1e-4)
    assert link.barrier / scale == pytest.approx(108.166724 - 40.664844, abs=1e-4)
    assert link.saddle.x.tolist() == pytest.approx([-0.822002, 0.624313], abs=1e-3)
    hessian = torch.autograd.functional.hessian(muller_brown, link.saddle.x.detach())
    assert link.saddle_curvatures == pytest.approx(
        (scale * torch.linalg.eigvalsh(hessian).flip(0)).tolist(), rel=1e-4
    )


def test_a_ring_of_optima_is_flat_although_the_straight_line_is_not():
    link = joined(lambda point: -((point.square().sum() - 1) ** 2), [1, 0], [-0.6, 0.8])
    assert (link.verdict, link.saddle) == ("flat", None)
    assert link.line_barrier == pytest.approx(0.64, abs=1e-3)


def test_level_ground_and_equal_ends_give_no_nan():
    assert joined(lambda point: 0 * point.sum(), [0, 0], [1, 1]).verdict == "flat"
    assert joined(lambda point: -point.square().sum(), [1, 2], [-3, 1]).verdict == "same_optimum"
    assert joined(muller_brown, A, A).verdict == "same_optimum"


def test_a_narrow_ridge_between_two_beads_is_seen():
    link = joined(lambda x: -torch.exp(-(((x - 0.4567) / 0.002) ** 2)), [0.0], [1.0])
    assert link.verdict == "barrier"
    assert link.barrier == pytest.approx(1, abs=1e-3)


def test_a_large_module_gets_its_curvatures_without_a_dense_hessian():
    def objective(layer, stiffness):
        weights = layer.weight[0]
        return -((weights[0] ** 2 - 1) ** 2) - (stiffness * weights[1:] ** 2).sum() / 2

    layers = [torch.nn.Linear(5000, 1, bias=False).double() for _ in range(2)]
    for layer, sign in zip(layers, (1, -1), strict=True):
        layer.weight.data.zero_()[0, 0] = sign
    stiffness = torch.tensor([1.0, 2.0] + [5.0] * 4997)
    link = torchmep.connect(*(FunctionModel(objective, layer) for layer in layers), stiffness)
    assert link.barrier == pytest.approx(1, abs=1e-4)
    assert link.saddle_curvatures == pytest.approx([4, -1, -2], abs=1e-3)
    assert layers[0].weight[0, 0] == 1


def test_bad_functions_are_refused():
    for function, message in (
        (lambda x: x, "one number"),
        (lambda x: x.detach().sum(), "no gradient"),
        (lambda x: x.sum().log() * math.nan, "finite"),
    ):
        with pytest.raises(InputError, match=message):
            joined(function, [1, 2], [2, 1])
    with pytest.raises(InputError, match="same function"):
        torchmep.connect(FunctionModel(muller_brown, A), FunctionModel(torch.sum, B))
