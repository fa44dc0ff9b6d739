"""A fit from the bottom up: the topics as for Poisson factorisation, and then one layer after another."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchmep.models.conjugate.learner import SVILearner
from torchmep.models.deep.layers import Layers

_MOST_DOCUMENTS = 3000  # from which the layers grow
_ROUNDS, _LOCAL_STEPS, _STEPS = 4, 8, 16
_STRAY, _SPREAD = 0.05, 0.3  # a first weight outside its unit's group, and the noise in its logarithm
_PRESENT = 0.3  # of a unit's usual share; a document with that much half has the unit
_DEAD = 0.1  # of an even share


class DeepLearner(SVILearner):
    def finished(self) -> Any:
        model, corpus, seed = super().finished(), self.job.corpus, self.job.seed
        if model.gamma is None:
            gamma = model.for_corpus(corpus.resident(seed=seed).sample(_MOST_DOCUMENTS, seed)).gamma
        else:
            gamma = model.gamma[np.random.default_rng([seed, 6]).permutation(len(corpus))[:_MOST_DOCUMENTS]]
        layers = grown(model.upper(), gamma.detach().double(), model.config.layers, seed)
        return model.under(layers, corpus)


def grown(template: Layers, gamma: Tensor, sizes: list[int], seed: int) -> Layers:
    """A unit that a document has dropped never comes back to it, so each round lets the documents choose anew."""
    layers, random = replace(template, weights=[], units=[]), np.random.default_rng([seed, 7])
    for _ in range(_LOCAL_STEPS):
        layers.ascend(gamma)
    for size in sizes:
        below = layers.units[-1].mean if layers.units else gamma / layers.rates()
        groups = _groups(layers.shares(gamma, len(layers.units)).numpy(force=True), size)
        parts = torch.from_numpy(groups + _STRAY * random.lognormal(0, _SPREAD, groups.shape)).to(below)
        layers.add(parts / parts.sum(0) * below.mean(0))
        for _ in range(_ROUNDS):
            layers.forget(len(gamma))
            for step in range(_LOCAL_STEPS + _STEPS):
                layers.ascend(gamma, learns=step >= _LOCAL_STEPS)
    return layers


def _groups(shares: NDArray[np.float64], size: int) -> NDArray[np.float64]:
    """(size, units below): 1 where Ward's clustering puts a unit, by the documents in which it is present.

    From random weights, a unit that takes two groups early keeps them. Groups have two members on average, or more.
    """
    from scipy.cluster.hierarchy import cut_tree, ward

    usual, groups = shares.mean(0), np.zeros((size, shares.shape[1]))
    alive = np.flatnonzero(usual > _DEAD / len(usual))
    presence = (shares / (shares + _PRESENT * usual))[:, alive].T
    presence -= presence.mean(1, keepdims=True)
    presence /= np.linalg.norm(presence, axis=1, keepdims=True) + 1e-30
    labels = cut_tree(ward(presence), min(size, (len(alive) + 1) // 2))[:, 0] if len(alive) > 1 else 0
    groups[labels, alive] = 1
    return groups
