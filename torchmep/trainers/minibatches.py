"""The minibatches of a pass, from memory or from a store."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchmep.backends.counts import SparseCounts
from torchmep.core.threads import spans
from torchmep.corpus import Corpus
from torchmep.corpus.store.corpus import Store
from torchmep.models.topic.corpora import counts_of

Rows = NDArray[np.int64]


class Minibatch(NamedTuple):
    rows: Rows
    read: Callable[
        [Rows], tuple[SparseCounts, Rows]
    ]  # any documents' counts, over the words that they use; and those


class Minibatches:
    def __init__(self, corpus: Corpus, count: int, seed: int) -> None:
        self.corpus, self.count, self.seed = corpus, count, seed

    def between(self, first: int, last: int) -> Iterator[Minibatch]:
        """From step `first` to the end of the pass that holds the step before `last`."""
        scratch = np.full(len(self.corpus.vocabulary), -1, np.int32)

        def read(rows: Rows) -> tuple[SparseCounts, Rows]:
            if isinstance(self.corpus, Store):
                return SparseCounts.from_matrix(self.corpus.counts_of(rows)).batch(
                    np.arange(len(rows)), scratch
                )
            return counts_of(self.corpus).batch(rows, scratch)

        for number in range(first // self.count, -(-last // self.count)):
            for rows in self.of_pass(number, max(0, first - number * self.count)):
                yield Minibatch(rows, read)

    def of_pass(self, number: int, first: int = 0) -> Iterator[Rows]:
        """Each batch's sorted rows, from batch `first` on. A pass has every document once."""
        size, random = len(self.corpus), np.random.default_rng([self.seed, 4, number])
        if not self.corpus.is_store:
            order = random.permutation(size)
            yield from (np.sort(order[start:stop]) for start, stop in spans(size, self.count)[first:])
            return
        # A batch takes one document from each run of neighbours, starting at a random place in it. So
        # it spans a sorted store evenly, the next batch reads the same pages, and no order is stored.
        runs = np.arange(0, size, self.count)
        offsets = random.integers(self.count, size=len(runs))
        for batch in range(first, self.count):
            rows = runs + (offsets + batch) % self.count
            yield rows[rows < size]
