import copy
import math

import pytest
import torch

import torchmep
from torchmep import InputError, PyroModel, StringConfig

pyro = pytest.importorskip("pyro")
dist, autoguide = pyro.distributions, pyro.infer.autoguide
SHORT = StringConfig(beads=3, schedule="fixed", iterations=3, draws=8)
Y = torch.tensor(4.0)


def model(y):
    z = pyro.sample("z", dist.Normal(0.0, 3.0))
    pyro.sample("y", dist.Normal(z * z, 0.5), obs=y)


def automatic(side):
    pyro.clear_param_store()
    guide = autoguide.AutoGuideList(model)
    guide.append(
        autoguide.AutoNormal(model, init_loc_fn=autoguide.init_to_value(values={"z": torch.tensor(side)}))
    )
    guide(Y)
    return guide


def require_the_barrier(link):
    """With q = N(m, 0.1²), the ELBO is −2 (m⁴ + 0.06 m² − 8 m²) − m² / 18 and a constant."""
    assert link.verdict == "barrier"
    assert math.isclose(link.barrier, 2 * (3.97 - 1 / 72) ** 2, abs_tol=3 * link.barrier_error + 0.5)


@pytest.mark.parametrize("by_hand", [False, True])
def test_two_guides_connect_and_they_and_the_store_stay_untouched(by_hand):
    guides, store = [automatic(-2.0), automatic(2.0)], pyro.get_param_store()
    before, stored = copy.deepcopy([guide.state_dict() for guide in guides]), dict(store.named_parameters())

    def elbo(guide):
        return -pyro.infer.Trace_ELBO().differentiable_loss(model, guide, Y)

    state = torch.get_rng_state()
    ends = [
        torchmep.StochasticModel(elbo, guide) if by_hand else PyroModel(model, guide, Y) for guide in guides
    ]
    require_the_barrier(torchmep.connect(*ends, string=SHORT))
    torch.testing.assert_close([guide.state_dict() for guide in guides], before, rtol=0, atol=0)
    assert [guide.model for guide in guides] == [model, model]
    assert guides[0][0].master() is guides[0]
    assert {name: id(item) for name, item in store.named_parameters()} == {
        n: id(i) for n, i in stored.items()
    }
    assert not pyro.settings.get("module_local_params")
    assert torch.get_rng_state().equal(state)


def test_a_guide_that_is_a_function_takes_its_parameters_from_the_store():
    def guide(y):
        scale = pyro.param("scale", torch.tensor(0.1), constraint=dist.constraints.positive)
        pyro.sample("z", dist.Normal(pyro.param("mean"), scale))

    ends = []
    for side in -2.0, 2.0:
        pyro.clear_param_store()
        pyro.param("mean", torch.tensor(side)), pyro.param("unrelated", torch.zeros(9))
        guide(Y)
        ends.append(PyroModel(model, guide, Y))
    link = torchmep.connect(*ends, string=SHORT)
    require_the_barrier(link)
    assert pyro.param("mean") == 2
    with pyro.get_param_store().scope(link.path.at(1).x.store_state()) as state:
        assert abs(pyro.param("mean")) < 0.5
        assert sorted(state["params"]) == ["mean", "scale"]


def test_a_guide_whose_parameters_cannot_be_reached_is_refused():
    pyro.clear_param_store()
    layer = torch.nn.Linear(1, 1)

    def closure(y):
        pyro.sample("z", dist.Normal(pyro.module("layer", layer)(y[None])[0], 1.0))

    for guide, message in (closure, "cannot be copied"), (autoguide.AutoNormal(model), "fit it first"):
        with pytest.raises(InputError, match=message):
            PyroModel(model, guide, Y)
