"""The reference's partings, a topic at a time, so that each one's tokens stay in cache."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchmep.backends.numba.simd import add, item, put
from torchmep.backends.protocol import POWERS, Partings, Tokens
from torchmep.backends.torch.partings import joining_loss
from torchmep.core.jit import inline, kernel
from torchmep.core.threads import spans, thread_count, thread_map

_TOKEN = np.dtype([("document", np.int32), ("word", np.int32), ("weight", np.float32)])
_TOKENS_A_THREAD = 50_000


class Scratch(NamedTuple):
    """All 0 between topics, but for `words`."""

    of_words: NDArray[np.float32]
    leaning: NDArray[np.float32]
    words: NDArray[np.int32]  # that the topic has
    of_documents: NDArray[np.float32]
    scores: NDArray[np.float32]


def partings(tokens: Tokens, tables: tuple[Tensor, Tensor], stride: int, seed: int) -> Partings:
    (words, topics), documents = tables[0].shape, len(tables[1])
    columns = tuple(part.numpy() for part in tokens)
    threads = min(thread_count(), len(columns[0]) // _TOKENS_A_THREAD)
    # A stable counting sort by topic: the even documents' tokens, then the odd ones', and last those left out.
    halves = np.where(np.arange(documents) % stride, 2, np.arange(documents) // stride % 2).astype(np.uint8)
    runs = spans(len(columns[0]), threads)
    sizes, sample = np.zeros((len(runs), topics, 3), np.int64), np.empty(len(columns[0]), _TOKEN)
    thread_map(lambda run: _sort(columns, halves, *runs[run], sizes[run], sample[:0]), range(len(runs)))
    sizes[:, :, 2] = 0
    starts = np.concatenate([[0], sizes.sum(0).cumsum()])
    cursors = starts[:-1].reshape(topics, 3) + sizes.cumsum(0) - sizes
    thread_map(lambda run: _sort(columns, halves, *runs[run], cursors[run], sample), range(len(runs)))

    room = (tables[1].sum(1).numpy() - 1).clip(min=1)
    sides, pairs = np.zeros((topics, words), bool), np.zeros((5, topics))
    noise = np.random.default_rng(seed).standard_normal(words + topics, np.float32)

    def part(span: tuple[int, int]) -> None:
        of_words, leaning = np.zeros((2, words), np.float32)
        scratch = Scratch(
            of_words, leaning, np.zeros(words + 1, np.int32), *np.zeros((2, documents), np.float32)
        )
        _part(sample, starts, *span, noise, room, sides, pairs, scratch)

    thread_map(part, spans(topics, 4 * threads))
    first, second, between, size, other = torch.from_numpy(pairs)
    size, other, total = size + 1e-6, other + 1e-6, (size + other).sum() + 1e-6
    excess = first - size * size / total, second - other * other / total, between - size * other / total
    return Partings(torch.from_numpy(sides.T), joining_loss(*excess, size, other).float())


@kernel
def _sort(columns: Any, halves: Any, start: int, stop: int, cursors: Any, sample: Any) -> None:
    """With an empty `sample`, it only counts."""
    documents, words, weights, topics = columns
    for token in range(start, stop):
        half = item(halves, item(documents, token))
        at = item(cursors, 3 * item(topics, token) + half)
        put(cursors, 3 * item(topics, token) + half, at + 1)
        if len(sample) and half < 2:
            kept = sample[np.uint64(at)]
            kept.document, kept.word, kept.weight = (
                item(documents, token),
                item(words, token),
                item(weights, token),
            )


@kernel
def _part(
    sample: Any,
    starts: Any,
    first: int,
    stop: int,
    noise: Any,
    room: Any,
    sides: Any,
    pairs: Any,
    scratch: Scratch,
) -> None:
    """`pairs` gets those within the first half, within the second and between them, and the halves' sizes."""
    _, _, _, in_first, in_second = scratch
    for topic in range(first, stop):
        even, odd = (
            sample[starts[3 * topic] : starts[3 * topic + 1]],
            sample[starts[3 * topic + 1] : starts[3 * topic + 2]],
        )
        _find_sides(even, noise[topic:], sides[topic], scratch)
        for token in odd:
            add(in_first, token.document, token.weight * sides[topic, token.word])
            add(in_second, token.document, token.weight * (not sides[topic, token.word]))
        for token in odd:  # a document's later tokens add 0
            one, other = item(in_first, token.document), item(in_second, token.document)
            put(in_first, token.document, 0.0)
            put(in_second, token.document, 0.0)
            share = 1 / item(room, token.document)
            for row, amount in enumerate(
                (one * (one - 1) * share, other * (other - 1) * share, one * other * share)
            ):
                pairs[row, topic] += amount
            pairs[3, topic] += one
            pairs[4, topic] += other


@inline
def _find_sides(tokens: Any, noise: Any, sides: Any, scratch: Scratch) -> None:
    of_words, leaning, listed, of_documents, scores = scratch
    used, size = 0, 1e-6
    for token in tokens:
        put(listed, used, token.word)
        used, size = used + (item(of_words, token.word) == 0), size + token.weight
        add(of_words, token.word, token.weight)
        add(of_documents, token.document, token.weight)
    words = listed[:used]
    for word in words:
        put(leaning, word, item(noise, word))
    for _ in range(POWERS):
        for token in tokens:
            add(
                scores,
                token.document,
                token.weight
                * item(leaning, token.word)
                / (item(of_documents, token.document) + np.float32(2)),
            )
        for word in words:
            put(leaning, word, 0.0)
        for token in tokens:
            add(leaning, token.word, token.weight * item(scores, token.document))
        for token in tokens:
            put(scores, token.document, 0.0)
        mean = square = 0.0
        for word in words:
            value = item(leaning, word) / (item(of_words, word) + np.float32(2))
            put(leaning, word, value)
            mean, square = mean + value * item(of_words, word), square + value * value * item(of_words, word)
        mean /= size
        scale = 1 / (np.sqrt(max(square / size - mean * mean, 0.0)) + 1e-6)
        for word in words:
            put(leaning, word, (item(leaning, word) - mean) * scale)
    for word in words:
        sides[word] = item(leaning, word) > 0
        put(of_words, word, 0.0)
    for token in tokens:
        put(of_documents, token.document, 0.0)
