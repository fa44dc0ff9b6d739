"""The minibatches of a pass, from memory or from a store."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from torchmep.corpus import Corpus
from torchmep.corpus.store.corpus import Store
from torchmep.kernels.threads import spans
from torchmep.models.lda.documents import Documents, Numbering

Rows = NDArray[np.int64]


class Minibatches:
    def __init__(self, corpus: Corpus, count: int, seed: int) -> None:
        self.corpus, self.count, self.seed = corpus, count, seed
        self._numbering = Numbering(len(corpus.vocabulary))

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

    def load(self, rows: Rows) -> tuple[Documents, Rows]:
        """Those documents over only the words that they use, and those words."""
        if isinstance(self.corpus, Store):
            block = Documents.from_matrix(self.corpus.counts_of(rows))
            return block.batch(np.arange(len(rows)), self._numbering)
        return Documents.of(self.corpus).batch(rows, self._numbering)
