"""Documents with a planted hierarchy: fields over themes over topics."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_matrix

from torchmep import Corpus

LEAK = 0.005  # a parent's weight on a unit that is not its own


def planted_hierarchy(
    documents: int, branches: tuple[int, ...] = (2, 2, 4), words: int = 500, length: int = 150, seed: int = 0
) -> Corpus:
    """A document has one of `branches[0]` fields. Each unit has the next number of children, which are neighbours."""
    random = np.random.default_rng(seed)
    units = np.eye(branches[0])[random.integers(branches[0], size=documents)]
    for children in branches[1:]:
        units = random.gamma(0.5, (units + LEAK * units.sum(1, keepdims=True)).repeat(children, 1))
    topics = random.dirichlet(np.full(words, 0.05), units.shape[1])
    counts = random.multinomial(length, (units / units.sum(1, keepdims=True)) @ topics)
    corpus = Corpus.from_counts(csr_matrix(counts), [f"w{word}" for word in range(words)])
    return replace(corpus, true_topics=topics)
