"""The base of topic families whose ELBO is a Monte Carlo estimate."""

from collections.abc import Callable, Iterable
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from torchmep.backends.protocol import Item, Result
from torchmep.corpus import Corpus
from torchmep.corpus.store.corpus import Store
from torchmep.models.protocol import backend_of
from torchmep.models.stochastic.base import NoisyModel
from torchmep.models.topic.model import TopicModel


class Batch(NamedTuple):
    """A random sample of the documents."""

    rows: NDArray[np.int64]  # in the corpus, ascending
    counts: csr_matrix  # over the model's words
    weight: float  # how many documents each one stands for


class NoisyTopicModel(NoisyModel, TopicModel):
    """Its `estimate` gets a `Batch`. Beads step side by side on threads, so it must not touch the global generator."""

    batch_size = 256  # documents in a step
    scoring_size: ClassVar[int] = 4096  # and in a score
    # A draw is a sum over many documents, so few are needed, and each is dear.
    fewest_draws = 4
    most_draws = 64

    def minibatch(self, data: Corpus, generator: torch.Generator) -> Batch:
        return self.sampled(data, self.batch_size, generator)

    def scoring_batch(self, data: Corpus, generator: torch.Generator) -> Batch:
        return self.sampled(data, self.scoring_size, generator)

    def sampled(self, data: Corpus, size: int, generator: torch.Generator) -> Batch:
        """All the documents, if there are no more than `size`."""
        data, total = self.matched(data), len(data)
        if total <= size and not data.is_store:
            return Batch(np.arange(total), data.counts, 1.0)
        random = np.random.default_rng(generator.initial_seed())
        rows = np.sort(random.choice(total, min(size, total), replace=False))
        return Batch(
            rows, data.counts_of(rows) if isinstance(data, Store) else data.counts[rows], total / len(rows)
        )

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return backend_of(self).each(function, items)
