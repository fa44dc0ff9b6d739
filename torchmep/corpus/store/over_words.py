"""A store as a model with other words reads it."""

import hashlib
import json
from functools import cached_property

import numpy as np
from scipy import sparse

from torchmep.corpus.corpus import Corpus
from torchmep.corpus.store.corpus import Store


class StoreOverWords(Store):
    """Words are matched by spelling, a block at a time, so that the documents stay on disk."""

    def __init__(self, store: Store, words: list[str]) -> None:
        super().__init__(store._arrays, store._manifest, store._chosen)
        self._store = Store(
            store._arrays, store._manifest, store._chosen
        )  # which does not keep `store` alive
        vars(self).update(vocabulary=words, true_topics=None)

    @cached_property
    def tokens(self) -> int:
        return sum(int(block.sum()) for block in self._count_blocks())

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps([self._store.fingerprint, self.vocabulary]).encode()).hexdigest()

    def counts_of(self, positions: np.ndarray) -> sparse.csr_matrix:
        return self._at(positions).counts

    def _at(self, positions: np.ndarray) -> Corpus:
        return self._store._at(positions).with_vocabulary(self.vocabulary)

    def _part(self, mask: np.ndarray) -> Store:
        return StoreOverWords(self._store._part(mask), self.vocabulary)
