"""A corpus as a topic model reads it. Both forms are remembered, so that a loop of steps pays for them once."""

import threading
from contextlib import closing
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from torchmep.backends.counts import SparseCounts
from torchmep.core.errors import InputError
from torchmep.core.scratch import Scratch, scratch_of
from torchmep.corpus import Corpus
from torchmep.corpus.store.corpus import Store
from torchmep.corpus.store.over_words import StoreOverWords
from torchmep.corpus.word_rules import counts_alike

MAX_TOKENS = 1e12  # the float32 digamma overflows above it
_counts: WeakKeyDictionary[Corpus, SparseCounts] = WeakKeyDictionary()
_alike: WeakKeyDictionary[Corpus, list[str]] = WeakKeyDictionary()  # the words last found to be its own
_gathering = threading.Lock()
_rearranged: WeakKeyDictionary[Corpus, Corpus] = WeakKeyDictionary()


def require_corpus(corpus: Any) -> None:
    if not isinstance(corpus, Corpus):
        raise InputError(
            f"a topic model needs a Corpus, not {type(corpus).__name__}; use Corpus.read, from_texts or from_counts"
        )


def counts_of(corpus: Corpus, beside: Tensor | None = None) -> SparseCounts:
    """A store's are copied once, into the scratch that holds `beside`."""
    if corpus not in _counts:
        if corpus.tokens > MAX_TOKENS:
            raise InputError(f"the counts sum to more than {MAX_TOKENS:g}; scale them down")
        with _gathering:
            if corpus not in _counts:
                is_store = corpus.is_store
                _counts[corpus] = (
                    _gathered(corpus, beside) if is_store else SparseCounts.from_matrix(corpus.counts)
                )
    return _counts[corpus]


def _gathered(store: Corpus, beside: Tensor | None) -> SparseCounts:
    starts = np.concatenate([[0], *(np.diff(block.indptr) for block in store._count_blocks())]).cumsum()
    with closing(Scratch()) as own:
        scratch = (None if beside is None else scratch_of(beside)) or own
        words, weights = (scratch.empty([int(starts[-1]) + 3], torch.int32).numpy() for _ in range(2))
    filled = 0
    for block in store._count_blocks():
        words[filled : filled + block.nnz], weights[filled : filled + block.nnz] = block.indices, block.data
        filled += block.nnz
    words[filled:] = 0
    counts = SparseCounts(starts, words[:0], weights[:filled], len(store.vocabulary))
    counts.padded_words, counts.words = words, words[:filled]  # which its constructor would have copied
    return counts


def over_words(corpus: Corpus, vocabulary: list[str]) -> Corpus:
    if _alike.get(corpus) is vocabulary or counts_alike(corpus.vocabulary, vocabulary):
        _alike[corpus] = vocabulary
        return corpus
    known = _rearranged.get(corpus)
    if known is None or not counts_alike(known.vocabulary, vocabulary):
        known = _rearranged[corpus] = (
            StoreOverWords(corpus, vocabulary)
            if isinstance(corpus, Store)
            else corpus.with_vocabulary(vocabulary)
        )
    return known
