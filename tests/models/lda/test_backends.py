import numpy as np
import pytest
import torch

from tests.helpers import arrays, best_factors, best_phi, random_corpus, random_model
from torchmep import Corpus, LDAVariational
from torchmep.models.lda import fused, portable
from torchmep.models.lda.documents import Documents

TOPICS = [1, 2, 7, 16, 17, 32, 100, 300]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("prior", [1e-6, 0.005, 0.1, 3.0])
@pytest.mark.parametrize("topics", TOPICS)
def test_both_forms_give_the_textbook_update_and_lose_no_token(topics, prior, dtype, device):
    corpus = random_corpus(topics, documents=70, words=45)
    model = random_model(corpus, topics, 1, prior, prior, dtype, shape=0.1)
    counts = corpus.counts.toarray()
    expected = best_factors(counts, best_phi(*arrays(model)), prior, prior)
    tolerance = 2e-4 if dtype == torch.float32 else 1e-9
    entropies = []
    for backend, place in (fused, "cpu"), (portable, device):
        lam, gamma = (parameter.to(place, copy=True) for parameter in model.point())
        entropies.append(
            backend.update(
                Documents.of(corpus), lam, gamma, prior, prior, with_entropy=dtype == torch.float64
            )
        )
        for ours, theirs in zip((lam, gamma), expected, strict=True):
            np.testing.assert_allclose(ours.cpu(), theirs, rtol=tolerance, atol=tolerance)
        kept = (gamma.cpu().double() - prior).sum(1)
        np.testing.assert_allclose(kept, counts.sum(1), atol=tolerance * (1 + prior))
    assert entropies[0] == pytest.approx(entropies[1], rel=1e-9, abs=1e-8)


def test_a_token_whose_weights_all_underflow_is_redone_in_log_space():
    corpus = Corpus.from_counts(np.array([[3, 0], [0, 2]]))
    opposed = [[1e-6, 9.0], [9.0, 1e-6]]  # each document is sure of the topic that its word rules out
    model = LDAVariational(opposed, opposed[::-1], corpus, alpha=1e-6, eta=1e-6)
    model.step(corpus)
    np.testing.assert_allclose(model.gamma.detach().sum(1), [3, 2], rtol=1e-5)
    np.testing.assert_allclose(model.lam.detach().sum(0), [3, 2], rtol=1e-5)


@pytest.mark.parametrize("prior", [1e-6, 0.1, 2.0])
@pytest.mark.parametrize("topics", TOPICS)
def test_local_steps_climb_as_high_as_the_portable_ones(topics, prior, device):
    corpus = random_corpus(topics, documents=30, words=150)
    model = random_model(corpus, topics, 2, prior, prior, shape=0.1)
    documents, heights = Documents.of(corpus), []
    for backend, place in (fused, "cpu"), (portable, device):
        gamma = documents.even_gamma(topics, prior).to(place)
        backend.infer(documents, model.lam.detach().to(place), gamma, prior, 100)
        np.testing.assert_allclose((gamma.cpu().double() - prior).sum(1), documents.lengths, atol=2e-3)
        heights.append(LDAVariational(model.lam, gamma, corpus, alpha=prior, eta=prior).value(corpus))
    assert (heights[0] - heights[1]) / corpus.tokens == pytest.approx(0, abs=2e-3)


@pytest.mark.parametrize("topics", [1, 5, 32, 100])
def test_dirichlet_sums_agree(topics, device):
    corpus = random_corpus(0, documents=31)
    start, end = (
        random_model(corpus, topics, seed, 1e-3, dtype=torch.float64).gamma.detach() for seed in (0, 1)
    )
    assert fused.log_beta(start) == pytest.approx(portable.log_beta(start.to(device)), rel=1e-12, abs=1e-11)
    assert fused.slopes(start, end) == pytest.approx(
        portable.slopes(start.to(device), end.to(device)), 1e-10, 1e-9
    )
