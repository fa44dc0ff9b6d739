"""The deep family against quadrature, Monte Carlo, Poisson factorisation and a planted hierarchy."""

import numpy as np
import pytest
import torch
from scipy import special, stats

import torchmep
from experiments.studies.hierarchy import planted_hierarchy
from torchmep import InputError
from torchmep.models.deep.curves import inverse_digamma
from torchmep.models.deep.factors import inverse_gaussians

SMALL = torchmep.synthetic(12, 15, 3, 20)


def tensor(value):
    return torch.tensor(value, dtype=torch.float64)


def shaken(model, times=30):
    model, generator = model.copy(), torch.Generator().manual_seed(0)
    for _ in range(times):
        model.perturb(generator)
    return model


@pytest.fixture(scope="module")
def small():
    return torchmep.fit(
        SMALL, 3, model="deep", layers=[3, 2], alpha=[0.1, 0.3, 0.5], layer_shape=0.6, rate=0.7
    )


@pytest.fixture(scope="module")
def planted():
    train, heldout = planted_hierarchy(800, (2, 3, 4)).split(0.1)
    return train, heldout, torchmep.fit(train, 24, model="deep", layers=[6, 2])


def test_inverse_digamma():
    shapes = np.logspace(-8, 11, 300)
    np.testing.assert_allclose(inverse_digamma(tensor(special.digamma(shapes))), shapes, rtol=1e-6)


@pytest.mark.parametrize("shape", [0.1, 1.0, 10.0])
@pytest.mark.parametrize(("rate", "inverse_rate"), [(3.0, 1e-3), (0.5, 2.0), (400.0, 30.0)])
def test_a_factor_agrees_with_quadrature(shape, rate, inverse_rate):
    z = np.exp(np.linspace(-25, 8, 40_000))
    log_density = (shape - 1) * np.log(z) - rate * z - inverse_rate / z
    log_density -= special.logsumexp(log_density, b=z * np.log(z[1] / z[0]))
    weights = np.exp(log_density) * z * np.log(z[1] / z[0])
    family = inverse_gaussians(shape)
    factor = family.best(tensor([rate]), tensor([inverse_rate]))
    found = factor.mean, factor.harmonic, family.divergence(factor, 2.0, 2.0)
    divergence = weights @ (log_density - stats.gamma.logpdf(z, shape, scale=2 / shape))
    np.testing.assert_allclose(
        [*map(float, found)], [weights @ z, 1 / (weights @ (1 / z)), divergence], rtol=1e-5
    )


def sampled_elbo(model, corpus, draws):
    """log p − log q of the model as published, at draws from the factors. The assignments are `phi`'s."""
    config, layers, random = model.config, model.upper(), np.random.default_rng(0)
    shape, rate, total = config.layer_shape, config.rate, np.zeros(draws)

    def draw(factor, size):
        nonlocal total
        values = factor.rvs((draws, *size), random_state=random)
        total -= factor.logpdf(values).sum((1, 2))
        return values

    def draw_upper(factor):
        rho, tau = ((shape + factor.count) / factor.mean).numpy(), (factor.count * factor.harmonic).numpy()
        return draw(stats.geninvgauss(shape, 2 * np.sqrt(rho * tau), scale=np.sqrt(tau / rho)), rho.shape)

    def score(values, shape, rate):
        nonlocal total
        total += stats.gamma.logpdf(values, shape, scale=1 / rate).sum((1, 2))

    lam, gamma, counts = model.lam.numpy(force=True), model.gamma.numpy(force=True), corpus.counts.toarray()
    beta = draw(stats.gamma(lam, scale=layers.mass.numpy()[:, None] / lam.sum(1, keepdims=True)), lam.shape)
    units = [
        draw(stats.gamma(gamma, scale=1 / layers.rates().numpy()), gamma.shape),
        *map(draw_upper, layers.units),
    ]
    score(beta, config.eta, rate)
    score(units[-1], shape, rate)
    for level, weights in enumerate(map(draw_upper, layers.weights)):
        own = shape if level else np.array(config.alpha)
        score(weights, shape, rate)
        score(units[level], own, own / (units[level + 1] @ weights))
    total -= (units[0] @ beta).sum((1, 2)) + special.gammaln(counts + 1).sum()
    for document, row in enumerate(counts):
        phi = model.phi(corpus, document).numpy().T
        logs = np.log(units[0][:, document, :, None] * beta[:, :, row > 0])
        total += ((phi * logs + special.entr(phi)) * row[row > 0]).sum((1, 2))
    return total.mean(), total.std() / np.sqrt(draws)


def test_the_bound_lies_under_the_true_elbo_and_meets_it_where_the_factors_are_narrow(small):
    elbo, error = sampled_elbo(small, SMALL, 300)
    assert small.value(SMALL) < elbo - 3 * error
    narrow = shaken(small)
    for name, parameter in narrow.state_dict().items():
        if name.startswith(("weights", "units")):
            parameter[1] = 300
    elbo, error = sampled_elbo(narrow, SMALL, 2000)
    assert error < 0.3
    assert narrow.value(SMALL) == pytest.approx(elbo, abs=4 * error)


def test_steps_end_where_autograd_finds_no_slope(small):
    model = shaken(small).double()

    def slope():
        slopes = torch.autograd.grad(elbo := model.elbo(SMALL), list(model.parameters()))
        assert elbo.item() == pytest.approx(model.value(SMALL), rel=1e-9)
        return max(
            float((part * point).abs().max()) for part, point in zip(slopes, model.point(), strict=True)
        )

    assert slope() > 1
    for _ in range(200):
        model.step(SMALL)
    assert slope() < 1e-2


def test_with_no_layers_it_is_poisson_factorisation():
    deep, plain = torchmep.fit(SMALL, 3, model="deep", layers=[]), torchmep.fit(SMALL, 3, model="poisson")
    assert deep.perplexity(SMALL) == pytest.approx(plain.perplexity(SMALL), rel=1e-3)
    for _ in range(100):
        deep.step(SMALL)
        plain.step(SMALL)
    assert deep.value(SMALL) == pytest.approx(plain.value(SMALL), rel=1e-6)
    assert deep.hierarchy().empty


def test_it_recovers_a_planted_hierarchy_and_predicts_no_worse(planted):
    train, heldout, model = planted
    truth = (np.sqrt(model.word_probabilities()) @ np.sqrt(train.true_topics).T).argmax(1)
    table = model.hierarchy()
    themes = (
        table.query("layer == 1 and weight > 0.1").groupby("unit").child.agg(lambda own: sorted(truth[own]))
    )
    assert sorted(themes) == np.arange(24).reshape(6, 4).tolist()
    fields = (
        table.query("layer == 2 and weight > 0.1")
        .groupby("unit")
        .child.agg(lambda own: sorted(themes[own].sum()))
    )
    assert sorted(fields) == np.arange(24).reshape(2, 12).tolist()
    assert model.perplexity(heldout) <= torchmep.fit(train, 24, model="poisson").perplexity(heldout)
    assert "Layer 1 uses 6 of its 6 units." in model.describe()

    in_first = model.transform(heldout)[:, truth < 12].sum(1) > 0.5
    chosen = model.unit_proportions(heldout, 2).argmax(1)
    assert np.mean(fields[chosen].map(min).eq(0).to_numpy() == in_first) > 0.95


def test_a_document_does_not_depend_on_its_company(planted):
    _, heldout, model = planted
    np.testing.assert_allclose(model.transform(heldout.take([3])), model.transform(heldout)[[3]], atol=1e-4)


def test_aligning_undoes_a_relabelling_of_every_layer(planted):
    train, _, model = planted
    first, second = [3, 0, 5, 1, 2, 4], [1, 0]
    other = model.relabelled(np.roll(range(24), 5).tolist())
    other.weights_1.data, other.units_1.data = other.weights_1[:, first], other.units_1[:, :, first]
    other.weights_2.data, other.units_2.data = (
        other.weights_2[:, second][:, :, first],
        other.units_2[:, :, second],
    )
    assert other.value(train) == pytest.approx(model.value(train), rel=1e-9)
    assert all(map(torch.equal, torchmep.align(model, other).point(), model.point()))


def test_a_path_is_sampled_and_needs_the_same_layers(small):
    string = torchmep.StringConfig(beads=3, schedule="fixed", iterations=1, relax=False)
    assert not torchmep.connect(small, shaken(small), SMALL, string=string).certified
    with pytest.raises(InputError, match="layers"):
        torchmep.connect(small, torchmep.fit(SMALL, 3, model="deep", layers=[]), SMALL)


@pytest.mark.parametrize(
    "settings", [{"layers": "many"}, {"layers": [0]}, {"layers": [2] * 9}, {"layer_shape": 0}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        torchmep.fit(SMALL, 3, model="deep", **settings)
