import numpy as np
import pytest

import torchmep
from tests.helpers import recovery, same_parameters
from torchmep import Corpus, StringConfig, SVIConfig
from torchmep.corpus.store.corpus import Store
from torchmep.trainers.events import Progress
from torchmep.trainers.minibatches import Minibatches


@pytest.fixture(scope="module")
def planted():
    return torchmep.synthetic(3000)


@pytest.fixture
def store(planted, tmp_path, monkeypatch):
    """It is many times larger than any sample or block, and refuses to be loaded whole."""
    monkeypatch.setattr("torchmep.models.conjugate.learner.STORE_TOKENS", 30_000)
    monkeypatch.setattr("torchmep.corpus.store.corpus._BLOCK_TOKENS", 50_000)
    monkeypatch.setattr(Store.resident, "__defaults__", (30_000, 20, 0))
    monkeypatch.setattr(Store, "_whole", property(lambda _: pytest.fail("the store was loaded whole")))
    return torchmep.prepare(planted, tmp_path / "store")


@pytest.mark.parametrize("count", [1, 7, 3000])
def test_a_pass_has_every_document_once(store, count):
    batches = list(Minibatches(store, count, 0).of_pass(0))
    assert sorted(np.concatenate(batches)) == list(range(3000))
    assert np.ptp(list(map(len, batches))) <= 1


def test_a_streamed_fit_keeps_no_gamma_and_is_as_good(store, planted):
    (train, heldout), (resident, scored) = store.split(0.1), planted.split(0.1)
    model, whole = torchmep.fit(train, 8), torchmep.fit(resident, 8)
    assert model.gamma is None
    assert recovery(model, store.true_topics).min() > 0.95
    assert model.perplexity(heldout) == pytest.approx(whole.perplexity(scored), rel=0.02)
    assert model.perplexity(store) == pytest.approx(model.perplexity(planted), rel=1e-9)
    np.testing.assert_array_equal(model.transform(store), model.transform(planted))
    exact = model.for_corpus(resident).value(resident)
    assert model.training_elbo(train) == pytest.approx(exact, rel=1e-9)
    assert model.training_elbo(train, 50_000) == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize("order", [np.arange(1000), np.arange(1000).reshape(2, -1).T.ravel()])
def test_the_order_of_a_store_does_not_matter(tmp_path, order):
    classes = np.kron(np.eye(2, dtype=int), np.ones((500, 10), int))  # sorted, or alternating
    store = torchmep.prepare(Corpus.from_counts(classes[order]), tmp_path / "store")
    model = torchmep.fit(store, 1, svi=SVIConfig(start="random", passes=1, batch_size=50))
    assert model.word_probabilities()[0, :10].sum() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("stage", ["collapsed sweeps", "SVI"])
def test_a_streamed_fit_resumes_exactly(store, tmp_path, stage):
    def stop(event):
        if isinstance(event, Progress) and (event.stage, event.done) == (stage, 3):
            raise KeyboardInterrupt

    checkpoint = torchmep.Checkpoint(tmp_path / "state", 0)
    svi = SVIConfig(sweeps=6, passes=2)
    with pytest.raises(KeyboardInterrupt):
        torchmep.fit(store, 4, svi=svi, callbacks=[stop], checkpoint=checkpoint)
    assert same_parameters(
        torchmep.fit(store, 4, svi=svi, checkpoint=checkpoint), torchmep.fit(store, 4, svi=svi)
    )


def test_a_surveys_paths_cover_the_store_or_the_sample_asked_for(store):
    train, heldout = store.split(0.1)
    whole = torchmep.survey(train, 6, runs=2, heldout=heldout, string=StringConfig(memory=1e-4))
    assert (whole.landscape.sampled, whole.landscape.tokens) == (False, train.tokens)
    assert whole.recommended.gamma is None
    assert whole.recommended.was_fitted_to(train)
    part = torchmep.survey(train, 8, runs=2, heldout=heldout, string=StringConfig(sample=300))
    assert (part.landscape.sampled, part.landscape.tokens) == (True, 300 * 80)
    assert "lowest point" in str(part)


def test_every_command_streams(store, cli):
    from pandas import read_csv

    for command, *more in (
        ["fit"],
        ["connect"],
        ["survey", "runs=2"],
        ["transform", "model.path=fit/model.safetensors"],
    ):
        status, out, _ = cli(command, "data.path=store", *more, f"hydra.run.dir={command}")
        assert status == 0
        assert ("all 2,700 documents" in out) == (command in ("connect", "survey"))
    table, model = read_csv("fit/documents.csv"), torchmep.load("fit/model.safetensors")
    assert table.id.tolist() == list(range(3000))
    assert table.id[table.heldout].tolist() == store.split(0.1)[1].rows.tolist()
    np.testing.assert_allclose(table.filter(like="topic_"), model.transform(store), atol=1e-8)
