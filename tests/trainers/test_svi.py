import numpy as np
import pytest
import torch

import torchmep
from tests.helpers import (
    arrays,
    best_factors,
    best_phi,
    random_corpus,
    random_model,
    recovery,
    same_parameters,
)
from torchmep import Corpus, InputError, SVIConfig
from torchmep.core.threads import using_threads
from torchmep.models.conjugate.learner import StochasticTopics
from torchmep.models.topic.corpora import counts_of
from torchmep.trainers.events import Progress
from torchmep.trainers.ranks import Ranks

HOFFMAN = SVIConfig(start="random", passes=20, batch_size=32)


@pytest.mark.parametrize(("svi", "starts"), [(None, 1), (HOFFMAN, 10)])  # a random start often merges two
def test_planted_topics_are_recovered(corpus, svi, starts, device):
    fits = (torchmep.fit(corpus, 9, svi=svi, device=device, seed=seed) for seed in range(starts))
    assert recovery(max(fits, key=lambda fit: fit.value(corpus)), corpus.true_topics).min() > 0.9


def test_the_default_ends_in_a_full_pass_of_svi(corpus):
    events = []
    torchmep.fit(corpus, 3, callbacks=[events.append])
    last = [event for event in events if isinstance(event, Progress)][-1]
    assert (last.stage, last.done) == ("SVI", last.total)


@pytest.mark.parametrize("size", [0.3, 1.0])
def test_a_step_is_hoffmans(size):
    corpus = random_corpus(0)
    topics = StochasticTopics(
        torch.rand(20, 3, generator=torch.Generator().manual_seed(0)) * 5,
        random_model(corpus, 3, 0, 0.5, 0.2).factors(),
    )
    for rows in np.array([1, 4, 7]), np.array([0, 2, 3]):
        lam, counts = topics.lam().double().numpy(), corpus.counts[rows].toarray()
        gamma = 0.5 + np.repeat(counts.sum(1, keepdims=True) / 3, 3, axis=1)
        for _ in range(200):
            gamma = best_factors(counts, best_phi(lam, gamma), 0.5, 0.2)[1]
        target = 0.2 + 4 * best_factors(counts, best_phi(lam, gamma), 0.5, 0.0)[0]
        batch, words = counts_of(corpus).batch(rows)
        words = torch.from_numpy(words)
        topics.move(
            words, topics.expected_counts(batch, words, batch.even_gamma(topics.alpha), Ranks()), size, 4
        )
        np.testing.assert_allclose(topics.lam(), (1 - size) * lam + size * target, atol=0.02)


def test_minibatches_are_shuffled():
    blocks = np.kron(np.eye(2, dtype=int), np.ones((500, 10), int))  # sorted by class
    model = torchmep.fit(
        Corpus.from_counts(blocks), 1, svi=SVIConfig(start="random", passes=1, batch_size=50)
    )
    assert model.word_probabilities()[0, :10].sum() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("svi", [SVIConfig(sweeps=10), SVIConfig(start="random", passes=1, batch_size=1000)])
def test_one_seed_gives_one_fit_on_any_number_of_threads(svi):
    corpus, models = torchmep.synthetic(documents=2000), []
    for threads in 1, 2, 3:
        with using_threads(threads):
            models.append(torchmep.fit(corpus, 5, svi=svi))
    assert same_parameters(*models[:2])
    assert same_parameters(*models[1:])
    assert not same_parameters(models[0], torchmep.fit(corpus, 5, svi=svi, seed=1))


@pytest.mark.parametrize("start", ["collapsed", "random"])
@pytest.mark.parametrize("prior", [1e-6, 1 / 300])
def test_many_topics_and_tiny_priors_lose_nothing(start, prior):
    corpus = random_corpus(0, documents=40, words=60)
    model = torchmep.fit(corpus, 300, alpha=prior, eta=prior, svi=SVIConfig(start=start))
    lengths = np.asarray(corpus.counts.sum(1)).ravel()
    np.testing.assert_allclose((arrays(model)[1] - prior).sum(1), lengths, atol=1e-3)
    assert np.isfinite([model.value(corpus), model.perplexity(corpus)]).all()
    np.testing.assert_allclose(model.transform(corpus)[0], 1 / 300)  # the empty document


def test_python_calls_write_no_file(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = torchmep.fit(corpus, 2)
    torchmep.connect(model, model, corpus)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"topics": 0}, "topics"),
        ({"topics": 2.5}, "topics"),
        ({"alpha": -1}, "alpha"),
        ({"eta": float("nan")}, "eta"),
        ({"seed": -1}, "seed"),
        ({"device": "cuda:99"}, "GPU"),
        ({"device": "gpu"}, "cpu, cuda"),
    ],
)
def test_bad_settings_are_refused(corpus, settings, message):
    with pytest.raises(InputError, match=message):
        torchmep.fit(corpus, **settings)


def test_bad_data_is_refused():
    with pytest.raises(InputError, match="no tokens"):
        torchmep.fit(Corpus.from_counts(np.zeros((3, 3))))
    with pytest.raises(InputError, match="from_texts"):
        torchmep.fit(["some text"])


def test_a_fit_too_large_for_memory_is_refused(corpus, monkeypatch):
    monkeypatch.setattr(
        "psutil.virtual_memory", lambda: type("Memory", (), {"total": 10**8, "available": 10**8})
    )
    with pytest.raises(InputError, match=r"MB.*model\.topics"):
        torchmep.fit(corpus, 10_000)
