import math

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix, vstack

import torchmep
from torchmep import Corpus, InputError, StringConfig
from torchmep.core.threads import using_threads
from torchmep.models.networks.matching import relabel
from torchmep.models.prodlda import network
from torchmep.models.stochastic.topic import Batch
from torchmep.models.topic.completion import Completion
from torchmep.trainers.checkpoint import digest

TRAIN, HELDOUT = torchmep.synthetic(200, 80, 4, 60).split(0.1)


@pytest.fixture(scope="module")
def model():
    return torchmep.fit(TRAIN, 4, model="prodlda", hidden=[12, 8])


def seeded():
    return torch.Generator().manual_seed(0)


def dense_log_probabilities(model, proportions):
    return (model.decoder.background + 2 * (proportions - 1 / 4) @ model.decoder.beta).log_softmax(-1)


def test_it_finds_the_planted_topics_that_lda_finds():
    found, reference = (torchmep.fit(TRAIN, 4, model=name).as_topics() for name in ("prodlda", "lda"))
    similarities, partners = found.paired(reference)
    assert similarities[range(4), partners].min() > 0.7


def test_the_estimate_has_the_mean_of_a_dense_elbo(model, monkeypatch):
    monkeypatch.setattr(network, "_DROPOUT", 0)
    counts = torch.tensor(TRAIN.counts.toarray())
    with torch.no_grad():
        mean, log_variance = model.encoder(network.Bags.of(TRAIN.counts, model.shares))
        q, prior = (
            torch.distributions.Normal(mean, (log_variance / 2).exp()),
            torch.distributions.Normal(0, 0.375**0.5),
        )
        z = mean + q.scale * torch.randn(200, *mean.shape, generator=seeded())
        fit = (dense_log_probabilities(model, z.softmax(-1)) * counts).sum((1, 2))
        dense = (
            fit + (prior.log_prob(z) - q.log_prob(z)).sum((1, 2)) - model.decoder.beta.square().sum() / 1.28
        )
    draws = model.draws(TRAIN, (), range(200))
    assert abs(draws.mean() - dense.mean()) < 4 * math.sqrt((draws.var() + dense.var()) / 200)


def test_the_hand_written_gradients_are_autograds(model, monkeypatch):
    batch = Batch(np.arange(71), vstack([TRAIN.counts[:70], csr_matrix((1, 80))], "csr"), 2.5)
    monkeypatch.setattr(network, "_CELLS", 1)  # three parts
    found = model.gradients(batch, seeded())
    monkeypatch.setattr(network._SparseProduct, "apply", network._product)
    expected = torch.autograd.grad(model.estimate(batch, seeded()) / 2.5, model.trainable())
    torch.testing.assert_close(found, list(expected), rtol=1e-3, atol=1e-3)


def test_perplexity_is_the_decoders_own(model):
    task = Completion.of(HELDOUT, model.vocabulary)
    predicted = (
        dense_log_probabilities(model, torch.tensor(model.transform(task.seen)).float()).detach().numpy()
    )
    expected = math.exp(-(task.scored.toarray() * predicted).sum() / task.tokens)
    assert model.perplexity(HELDOUT) == task.perplexity(model) == pytest.approx(expected, rel=1e-5)


def test_a_copy_with_other_topic_and_unit_numbers_is_the_same_optimum(model):
    other = model.relabelled([2, 0, 3, 1])
    for units, width in zip(other.encoder.hidden_layers(), (12, 8), strict=True):
        relabel(other.encoder, units, torch.randperm(width, generator=seeded()))
    np.testing.assert_allclose(other.transform(TRAIN), model.transform(TRAIN)[:, [2, 0, 3, 1]], atol=1e-5)
    link = torchmep.connect(model, other, TRAIN, string=StringConfig(beads=3))
    assert (link.verdict, digest(link.path.models[-1:])) == ("same_optimum", digest([model]))


def test_documents_are_inferred_alone_and_an_empty_one_is_even(model):
    mixed = Corpus.from_counts(vstack([csr_matrix((1, 80)), HELDOUT.counts[:1]], "csr"), TRAIN.vocabulary)
    np.testing.assert_allclose(model.transform(mixed), [[0.25] * 4, model.transform(HELDOUT)[0]], atol=1e-6)
    assert model.transform(mixed.take([0])).tolist() == [[0.25] * 4]


def test_fits_with_other_words_and_priors_connect_and_other_widths_do_not(model):
    short = StringConfig(beads=3, schedule="fixed", iterations=2, draws=4)
    fewer = TRAIN.with_vocabulary(TRAIN.vocabulary[:9:-1])
    other = torchmep.fit(fewer, 4, model="prodlda", hidden=[12, 8], alpha=1, steps=5)
    link = torchmep.connect(model, other, TRAIN, string=short)
    assert (link.path.models[-1].vocabulary, link.path.models[-1].config.alpha) == (TRAIN.vocabulary[10:], 2)
    with pytest.raises(InputError, match="one shape"):
        torchmep.connect(model, torchmep.fit(TRAIN, 4, model="prodlda", steps=1), TRAIN, string=short)


def test_one_seed_gives_one_fit_on_any_threads_and_leaves_the_global_generator():
    corpus, state, digests = torchmep.synthetic(300, 3000, 5, 200), torch.get_rng_state(), set()
    for threads in 1, 2:
        with using_threads(threads):
            digests.add(digest([torchmep.fit(corpus, 20, model="prodlda", steps=3)]))
    assert len(digests) == 1
    assert torch.get_rng_state().equal(state)


def test_one_topic_is_the_word_frequencies():
    assert torchmep.fit(TRAIN, 1, model="prodlda", steps=3).topic_shares().tolist() == [1]


@pytest.mark.parametrize(
    "setting", [{"hidden": []}, {"hidden": 5}, {"alpha": "auto"}, {"steps": 0}, {"eta": 0.1}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=f"model.{next(iter(setting))}"):
        torchmep.fit(TRAIN, 3, model="prodlda", **setting)
