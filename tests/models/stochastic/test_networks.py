import copy

import pytest
import torch
from torch import nn

import torchmep
from torchmep import FunctionModel, InputError, StochasticModel, StringConfig

SHORT = StringConfig(beads=3, schedule="fixed", iterations=5, draws=4)
X = torch.randn(40, 3, generator=torch.Generator().manual_seed(0)) + 1


def exact(network, x):
    return -(network(x)[:, 0] - x[:, 0] * x[:, 1]).square().sum()


def by_minibatch(network, x):
    return exact(network, x[torch.randint(len(x), (20,))])


def scrambled(network, makers, readers, flipped=()):
    """By hand: permute the rows of some tensors and the columns of others, and negate every second unit."""
    state = network.state_dict()
    order = torch.randperm(len(state[makers[0]]))
    signs = (-1.0) ** torch.arange(len(order))
    for name in *makers, *readers:
        units = state[name].movedim(int(name in readers), -1)
        units.copy_(units[..., order] * (signs if name in flipped else 1))


def stack(seed):
    torch.manual_seed(seed)
    layers = nn.Linear(3, 6), nn.BatchNorm1d(6), nn.Tanh(), nn.Linear(6, 6), nn.ReLU(True), nn.Linear(6, 1)
    network = nn.Sequential(*layers)
    nn.init.normal_(network[1].weight), nn.init.normal_(network[1].bias)
    network(X)
    return network


def relabelled_stack():
    other, odd = stack(0), ["0.weight", "0.bias", "1.bias", "1.running_mean"]
    scrambled(other, [*odd, "1.weight", "1.running_var"], ["3.weight"], [*odd, "3.weight"])
    scrambled(other, ["3.weight", "3.bias"], ["5.weight"])
    return other


def test_a_network_and_its_permuted_and_negated_copy_are_one_optimum():
    a, b = StochasticModel(by_minibatch, stack(0)), StochasticModel(by_minibatch, relabelled_stack())
    assert not a.x[0].weight.equal(b.x[0].weight)
    link = torchmep.connect(a, b, X, string=SHORT)
    assert (link.verdict, link.notes) == ("same_optimum", ())
    assert link.barrier < 2 * link.barrier_error


def test_an_exact_function_is_aligned_too_even_without_its_data():
    a, b = FunctionModel(exact, stack(0)), FunctionModel(exact, relabelled_stack())
    torch.testing.assert_close(torchmep.align(a, b).state_dict(), a.state_dict(), rtol=0, atol=0)
    with pytest.raises(InputError, match=r"batch statistics; torchmep\.StochasticModel"):
        torchmep.connect(a, b, X)


class Autoencoder(nn.Module):
    """Functional activations, two heads, noise for each unit, and a result that is kept between calls."""

    def __init__(self):
        super().__init__()
        self.out, self.logvar, self.mean, self.hidden = (
            nn.Linear(*size) for size in ((4, 3), (5, 4), (5, 4), (3, 5))
        )

    def forward(self, x):
        hidden = nn.functional.softplus(self.hidden(x))
        mean, logvar = self.mean(hidden), self.logvar(hidden) - 4
        self.divergence = (mean**2 + logvar.exp() - logvar).sum() / 2
        z = mean + (logvar / 2).exp() * torch.randn_like(mean)
        return -(self.out(z) - x).square().sum() - self.divergence


def test_a_modules_own_forward_is_followed():
    torch.manual_seed(0)
    network = Autoencoder()
    other = copy.deepcopy(network)
    network(X)
    scrambled(other, ["hidden.weight", "hidden.bias"], ["mean.weight", "logvar.weight"])
    means = ["mean.weight", "mean.bias"]
    scrambled(other, [*means, "logvar.weight", "logvar.bias"], ["out.weight"], [*means, "out.weight"])
    ends = (StochasticModel(lambda module, x: module(x), end) for end in (network, other))
    assert torchmep.connect(*ends, X, string=SHORT).verdict == "same_optimum"


def test_one_head_for_the_means_and_the_scales_is_split():
    def elbo(layers, x):
        mean, log_scale = layers[0](x).chunk(2, 1)
        return -(layers[1](mean + (log_scale - 3).exp() * torch.randn_like(mean)) - x).square().sum()

    torch.manual_seed(0)
    network = nn.ModuleList([nn.Linear(3, 4), nn.Linear(2, 3)])
    other, signs = copy.deepcopy(network), torch.tensor([-1, 1, 1, 1])
    other[0].weight.data = network[0].weight.data[[1, 0, 3, 2]] * signs[:, None]
    other[0].bias.data = network[0].bias.data[[1, 0, 3, 2]] * signs
    other[1].weight.data = network[1].weight.data[:, [1, 0]] * signs[:2]
    link = torchmep.connect(StochasticModel(elbo, network), StochasticModel(elbo, other), X, string=SHORT)
    assert link.verdict == "same_optimum"


def test_units_that_the_objective_tells_apart_are_left_and_named():
    def ordered(network, x):
        return by_minibatch(network, x) - 100 * network[3].bias @ torch.arange(6.0)

    link = torchmep.connect(*(StochasticModel(ordered, stack(seed)) for seed in (0, 1)), X, string=SHORT)
    assert "The units of 3 were not aligned" in str(link)


def test_a_users_own_alignment_is_used_and_checked():
    def wells(x):
        return -(((x + 0.1 * torch.randn(1)) ** 2 - 1) ** 2).sum()

    def joined(**options):
        return torchmep.connect(
            *(StochasticModel(wells, [side], **options) for side in (-1, 1)), string=SHORT
        )

    assert "were not aligned" in str(joined())
    assert joined(align=lambda reference, x: x.abs() * reference.sign()).verdict == "same_optimum"
    with pytest.raises(InputError, match="align changes the objective"):
        joined(align=lambda reference, x: 0 * x)


@pytest.mark.parametrize("is_training", [True, False])
def test_each_bead_has_its_own_batch_statistics_and_the_users_modules_keep_theirs(is_training):
    networks = [stack(seed).train(is_training) for seed in (0, 1)]
    before = copy.deepcopy([network.state_dict() for network in networks])
    link = torchmep.connect(*(StochasticModel(exact, network) for network in networks), X, string=SHORT)
    for bead in link.path.models:
        assert bead.x[1].training == is_training
        torch.testing.assert_close(bead.x[1].running_var, bead.x[0](X).var(0))
    torch.testing.assert_close([network.state_dict() for network in networks], before, rtol=0, atol=0)
