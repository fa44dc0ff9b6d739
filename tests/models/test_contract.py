"""One suite for every family in the registry, and for models that break its rules."""

import numpy as np
import pytest
import torch

import torchmep
from torchmep import InputError, LDAVariational
from torchmep.models.registry import FAMILIES, config_class, model_class
from torchmep.trainers.fitting import fit_recipe, refit, taking_in

DATA = {"corpus": torchmep.synthetic(40, 40, 3, 30), "points": torchmep.three_clusters(), "": None}
TOPIC_FAMILIES = [name for name in FAMILIES if model_class(name).reads == "corpus"]


def fitted(name):
    settings, cls = config_class(name)().settings(), model_class(name)
    return fit_recipe(
        cls,
        torchmep.Recipe(name, settings | ({"topics": 3} if "topics" in settings else {}), 0),
        DATA[cls.reads],
    )


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_keeps_the_contract_and_saves_its_recipe(name, tmp_path):
    model = fitted(name)
    torchmep.check_model(model, DATA[model.reads])
    model.save(tmp_path / "model")
    loaded = torchmep.load(tmp_path / "model")
    assert (type(loaded), loaded.recipe) == (type(model), model.recipe)
    assert all(map(torch.equal, refit(loaded, DATA[model.reads], 0).point(), model.point()))


@pytest.mark.parametrize("name", TOPIC_FAMILIES)
def test_every_topic_family_keeps_it_on_every_back_end(name, backend_and_device):
    backend, device = backend_and_device
    torchmep.check_model(
        torchmep.fit(DATA["corpus"], 3, model=name, backend=backend, device=device), DATA["corpus"]
    )


@pytest.mark.parametrize("name", TOPIC_FAMILIES)
def test_every_topic_family_runs_every_command(name, cli, tmp_path):
    torchmep.prepare(DATA["corpus"], "store")
    common = "data.path=store", f"model={name}", "model.topics=3", *["model.layers=[2]"] * (name == "deep")
    short = ["string.iterations=10", "string.draws=4"] * issubclass(model_class(name), torchmep.NoisyModel)
    string = "string.beads=5", *short
    for command, *more in ["fit"], ["connect", *string], ["survey", "runs=2", *string]:
        assert cli(command, *common, *more, f"hydra.run.dir={command}")[0] == 0
        assert DATA["corpus"].vocabulary[0] in (tmp_path / command / "report.html").read_text(
            encoding="utf-8"
        )
        assert list((tmp_path / command / "tensorboard").rglob("events*"))
    assert type(torchmep.load("survey/model.safetensors")) is model_class(name)
    assert cli("transform", "data.path=store", "model.path=fit/model.safetensors")[0] == 0
    assert "3 same" in cli("compare", "models=[fit/model.safetensors,survey/model.safetensors]")[1]


@pytest.mark.parametrize("name", TOPIC_FAMILIES)
@pytest.mark.parametrize("documents", [30, 600])
def test_taking_in_the_held_out_documents_adds_all_their_tokens(name, documents):
    whole = torchmep.synthetic(documents, 100, 3, 40)
    train, heldout = whole.split(0.1)
    scored = torchmep.fit(train, 3, model=name)
    model = taking_in(scored, whole, heldout)
    if name != "prodlda":  # a product of experts assigns no token to a topic
        np.testing.assert_allclose(model.expected_counts().sum(0), whole.counts.sum(0).A1, rtol=0.25, atol=3)
    assert float(model.expected_counts().sum()) == pytest.approx(whole.tokens, rel=1e-3)
    assert model.matching(scored).tolist() == [0, 1, 2]
    assert model.was_fitted_to(whole)
    assert scored.was_fitted_to(train)


class Descending(LDAVariational):
    def step(self, data):
        self.lam.data *= 1.5


class Forgetful(LDAVariational):
    def relabelled(self, order):
        twin = super().relabelled(order)
        twin.gamma.data = self.gamma.data.clone()
        return twin


class Boastful(LDAVariational):
    def node(self, data):
        node = super().node(data)
        return type(node)(node.factors, node.shapes, node.log_normaliser, node.elbo + 500)


class Unsaved(LDAVariational):
    def record(self):
        return super().record() | {"eta": 0.3}


class Counting(LDAVariational):
    taken = 0

    def bead_step(self, data):
        self.taken += 1
        for _ in range(self.taken):
            self.step(data)


@pytest.mark.parametrize(
    ("cls", "rule"),
    [
        (Descending, "climb"),
        (Forgetful, "keep the ELBO"),
        (Boastful, "nodes"),
        (Unsaved, "saving"),
        (Counting, "resumed"),
    ],
)
def test_a_broken_rule_is_named(cls, rule):
    fit = fitted("lda")
    with pytest.raises(InputError, match=rule):
        torchmep.check_model(cls(fit.lam, fit.gamma, DATA["corpus"]), DATA["corpus"])
