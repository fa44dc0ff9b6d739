"""Hand tensors and scratch space to the kernels, and what underflows there to the portable form."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import digamma
from torch import Tensor

from torchmep.kernels.simd import aligned_zeros, lane_count, padded, unrolling
from torchmep.kernels.threads import spans, thread_count, thread_map
from torchmep.models.lda import portable
from torchmep.models.lda.documents import Documents
from torchmep.models.lda.fused.batch import BLOCK_DOCUMENTS, BLOCK_ENTRIES, assign_documents, finish_words
from torchmep.models.lda.fused.dirichlet import row_totals
from torchmep.models.lda.fused.local import infer_documents
from torchmep.models.lda.fused.weights import store_word_weights, transpose

_ENTRIES_A_TASK = 5_000


class _Workspace:
    """The words' weights, (words, padded topics), and what one thread needs to update them."""

    def __init__(self, documents: Documents, topics: int, dtype: np.dtype[Any]) -> None:
        self.words, self.topics, self.dtype = documents.width, topics, dtype
        self.weights = aligned_zeros(self.words, topics, dtype)
        self.sums = aligned_zeros(self.words, topics, dtype)
        self.square = aligned_zeros(lane_count(dtype), lane_count(dtype), dtype)
        self.proportions = aligned_zeros(BLOCK_DOCUMENTS + 1, topics, dtype)
        self.ratios = aligned_zeros(1, max(documents.longest, BLOCK_ENTRIES) + 3, dtype)[0]
        self.mixed = aligned_zeros(1, topics, dtype)[0]
        self.lost = np.zeros(len(documents), bool)

    def load(self, lam: NDArray[Any], totals: Tensor | None) -> None:
        log_totals = np.zeros(self.weights.shape[1], self.dtype)
        by_word = lam.T
        if totals is None or not by_word.flags.c_contiguous:
            lam, by_word = np.ascontiguousarray(lam), self.weights
            transpose(lam, self.topics, self.words, by_word, self.square)
        log_totals[: self.topics] = digamma(row_totals(lam) if totals is None else totals.numpy())
        store_word_weights(by_word, self.words, self.topics, log_totals, self.weights)

    def unload(self, lam: NDArray[Any]) -> None:
        if lam.flags.c_contiguous:
            transpose(self.weights, self.words, self.topics, lam, self.square)
        else:
            lam.T[:] = self.weights[:, : self.topics]


def _lost_part(documents: Documents, lost: NDArray[np.bool_]) -> tuple[Documents, Tensor, Tensor]:
    rows = np.flatnonzero(lost)
    part, words = documents.batch(rows)
    return part, torch.from_numpy(rows), torch.from_numpy(words)


def _infer(
    documents: Documents,
    space: _Workspace,
    lam: Tensor,
    gamma: Tensor,
    alpha: float,
    steps: int,
    totals: Tensor | None,
) -> None:
    dtype, width = space.dtype, space.weights.shape[1]
    corpus = documents.starts, documents.words, documents.counts(dtype), documents.lengths
    settings = space.weights, gamma.numpy(), alpha, steps, portable.LOCAL_TOLERANCE

    def run(span: tuple[int, int]) -> None:
        longest = padded(documents.longest + 1, dtype)
        tile, ratios = aligned_zeros(width + 1, longest, dtype), aligned_zeros(1, longest, dtype)[0]
        square, topic_of = (
            aligned_zeros(lane_count(dtype), lane_count(dtype), dtype),
            np.zeros(width + 4, np.int32),
        )
        by_topic = aligned_zeros(4, width + 4, dtype)
        infer_documents(*corpus, *settings, *span, space.lost, tile, square, ratios, topic_of, *by_topic)

    threads = thread_count()
    tasks = min(4 * threads, len(documents.words) // _ENTRIES_A_TASK) if threads > 1 else 1
    thread_map(run, spans(len(documents), tasks))
    if space.lost.any():
        part, rows, words = _lost_part(documents, space.lost)
        redone = gamma[rows]
        portable.infer(part, lam[:, words], redone, alpha, steps, lam.sum(1) if totals is None else totals)
        gamma[rows] = redone


def infer(documents: Documents, lam: Tensor, gamma: Tensor, alpha: float, steps: int) -> None:
    """Update each document's γ in place until it converges, at most `steps` times."""
    space = _Workspace(documents, len(lam), lam.numpy().dtype)
    space.load(lam.numpy(), None)
    _infer(documents, space, lam, gamma, alpha, steps, None)


def update(
    documents: Documents,
    lam: Tensor,
    gamma: Tensor,
    alpha: float,
    eta: float,
    *,
    totals: Tensor | None = None,
    local_steps: int = 0,
    with_entropy: bool = False,
) -> float:
    """One batch update of λ and γ in place, after `local_steps` of γ alone. Returns φ's entropy if asked."""
    topics = lam.numpy()
    with documents.borrow(_Workspace, len(topics), topics.dtype) as space:
        space.load(topics, totals)
        if local_steps:
            _infer(documents, space, lam, gamma, alpha, local_steps, totals)
        space.lost[:] = False
        entropy = assign_documents(
            *(documents.starts, documents.padded_words, documents.counts(space.dtype)),
            *(space.weights, gamma.numpy(), alpha, with_entropy),
            *(
                space.sums,
                space.lost,
                space.proportions,
                space.ratios,
                space.mixed,
                unrolling(space.topics, space.dtype),
            ),
        )
        entropy += finish_words(space.weights, space.sums, eta, with_entropy)
        if space.lost.any():
            part, rows, words = _lost_part(documents, space.lost)
            expected, redone = lam[:, words], gamma[rows]
            totals = lam.sum(1) if totals is None else totals
            entropy += portable.update(
                part, expected, redone, alpha, 0.0, totals=totals, with_entropy=with_entropy
            )
            gamma[rows] = redone
            space.weights[words.numpy(), : space.topics] += expected.numpy().T
        space.unload(topics)
    return entropy
