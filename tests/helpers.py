"""Small random problems, and LDA written out term by term with none of the package's code."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.special import digamma, gammaln, softmax, xlogy

from torchmep import Corpus, LDAVariational


def random_corpus(seed, documents=12, words=20, rate=0.5):
    """Its first document is empty and its last word is never used."""
    counts = np.random.default_rng(seed).poisson(rate, (documents, words))
    counts[0], counts[:, -1], counts[1, 0] = 0, 0, 2
    return Corpus.from_counts(counts, [f"word{index}" for index in range(words)])


def random_model(corpus, topics, seed, alpha=0.1, eta=0.1, dtype=torch.float32, shape=0.5):
    random = np.random.default_rng(seed)
    documents, words = corpus.counts.shape
    lam = torch.tensor(eta + random.gamma(shape, 3, (topics, words)), dtype=dtype)
    gamma = torch.tensor(alpha + random.gamma(shape, 3, (documents, topics)), dtype=dtype)
    return LDAVariational(lam, gamma, corpus, alpha=alpha, eta=eta)


def relabelled(model, corpus, order):
    return LDAVariational(model.lam[order], model.gamma[:, order], corpus, alpha=model.alpha, eta=model.eta)


def arrays(model):
    return tuple(parameter.numpy().astype(float) for parameter in model.point())


def expected_log(rows):
    return digamma(rows) - digamma(rows.sum(1, keepdims=True))


def best_phi(lam, gamma):
    """(documents, words, topics)"""
    return softmax(expected_log(gamma)[:, None, :] + expected_log(lam).T[None], axis=2)


def best_factors(counts, phi, alpha, eta):
    expected = counts[:, :, None] * phi
    return eta + expected.sum(0).T, alpha + expected.sum(1)


def textbook_elbo(counts, lam, gamma, phi, alpha, eta):
    """E log p(β) + E log p(θ) + E log p(z | θ) + E log p(w | z, β) − E log q(β) − E log q(θ) − E log q(z)"""

    def log_density(parameters, logs):
        return (
            gammaln(parameters.sum(1)) - gammaln(parameters).sum(1) + ((parameters - 1) * logs).sum(1)
        ).sum()

    log_beta, log_theta, expected = expected_log(lam), expected_log(gamma), counts[:, :, None] * phi
    return (
        log_density(np.full_like(lam, eta), log_beta)
        + log_density(np.full_like(gamma, alpha), log_theta)
        + np.einsum("dvk,dk->", expected, log_theta)
        + np.einsum("dvk,kv->", expected, log_beta)
        - log_density(lam, log_beta)
        - log_density(gamma, log_theta)
        - xlogy(expected, phi).sum()
    )


def same_parameters(first, second):
    return all(torch.equal(a, b) for a, b in zip(first.parameters(), second.parameters(), strict=True))


def recovery(model, truth):
    overlaps = np.sqrt(truth) @ np.sqrt(model.word_probabilities()).T
    return overlaps[linear_sum_assignment(overlaps, maximize=True)]
