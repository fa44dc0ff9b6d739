"""A corpus's tokens, in the orders that the two kinds of sweep read."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchmep.backends.counts import MOST_DRAWS, Rows, SparseCounts
from torchmep.backends.numba.simd import item, put
from torchmep.core.jit import inline, kernel
from torchmep.core.threads import thread_map

STREAMS = 16
_LEAST_BLOCK, _MOST_PARTS = 2500, 64  # tokens
_LEAST_VISIT = 2  # tokens of a document in a block, on average; a large corpus is cut finer all the same
_LARGE_BLOCK = 60_000


class Layout(NamedTuple):
    documents: NDArray[np.int32]  # this and the next may be read two `STREAMS` past their ends
    words: NDArray[np.int32]
    weights: NDArray[np.float32]
    document_starts: NDArray[np.int64]  # where each would begin, if the tokens were sorted by it
    word_starts: NDArray[np.int64]


class Grid(NamedTuple):
    """Documents and words are each cut into parts, and the tokens are sorted into those blocks.

    A block is cut into `STREAMS` runs, which take turns. So neighbours are of distant documents.
    """

    layout: Layout
    block_starts: NDArray[np.int64]  # by the documents' part, and then by the words'


class Index(NamedTuple):
    """The tokens are sorted by document. These arrays go by word."""

    layout: Layout
    places: NDArray[np.int32]
    documents: NDArray[np.int32]
    weights: NDArray[np.float32]


def cuts(starts: NDArray[Any], parts: int, row_cost: int = 0) -> list[int]:
    """Edges of at most so many runs of rows, of nearly equal cost. A row costs its items plus `row_cost`."""
    costs = starts + row_cost * np.arange(len(starts))
    inner = np.searchsorted(costs, np.arange(1, parts) * (costs[-1] / max(parts, 1)))
    return [0, *np.unique(inner[inner < len(starts) - 1]).tolist(), len(starts) - 1]


def starts_of(sizes: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([[0], sizes.cumsum()])


def grid_of(counts: SparseCounts) -> Grid:
    rows, spans, sizes, layout = _measured(counts)
    parts, of_words = len(spans), np.diff(layout.word_starts)
    order, part_of = np.random.default_rng(0).permutation(counts.width), np.empty(counts.width, np.uint8)
    part_of[order] = np.minimum(
        (of_words[order].cumsum() - of_words[order] // 2) * parts // max(len(layout.words), 1), parts - 1
    )
    starts = starts_of(np.concatenate([np.bincount(part_of, row, parts) for row in sizes]).astype(np.int64))

    def fill(part: int) -> None:
        edges = starts[part * parts : (part + 1) * parts + 1]
        _fill_blocks(rows, *spans[part], part_of, edges, edges.copy(), layout)

    thread_map(fill, range(parts))
    return Grid(layout, starts)


def index_of(counts: SparseCounts) -> Index:
    rows, spans, sizes, layout = _measured(counts)
    index = Index(
        layout, np.empty_like(layout.words), np.empty_like(layout.documents), np.empty_like(layout.weights)
    )
    cursors = layout.word_starts[:-1] + sizes.cumsum(0) - sizes
    thread_map(lambda part: _fill_index(rows, *spans[part], cursors[part], index), range(len(spans)))
    return index


def _measured(counts: SparseCounts) -> tuple[Rows, list[tuple[int, int]], NDArray[np.int64], Layout]:
    """The rows, the documents' parts, each word's tokens in each part, and a layout that is yet to be filled."""
    rows, entries = counts.rows(np.dtype(np.float32)), np.diff(counts.starts)
    guessed = starts_of(counts.lengths.clip(entries, MOST_DRAWS * entries))
    parts = _parts(guessed[-1], len(counts))
    spans = list(pairwise([*cuts(guessed, parts), *[len(counts)] * parts]))[:parts]
    of_documents, sizes = np.zeros(len(counts), np.int64), np.zeros((len(spans), counts.width), np.int64)
    thread_map(lambda part: _measure(rows, *spans[part], of_documents, sizes[part]), range(len(spans)))
    size = of_documents.sum()
    documents, words = np.zeros((2, size + 2 * STREAMS), np.int32)
    layout = Layout(
        documents=documents[:size],
        words=words[:size],
        weights=np.empty(size, np.float32),
        document_starts=starts_of(of_documents),
        word_starts=starts_of(sizes.sum(0)),
    )
    return rows, spans, sizes, layout


def _parts(tokens: float, documents: int) -> int:
    """A power of two. So many threads can sweep at once, but each part of the words reads the documents again."""
    cheap = min(math.sqrt(tokens / _LEAST_BLOCK), tokens / max(documents, 1) / _LEAST_VISIT)
    return min(1 << int(max(cheap, math.sqrt(tokens / _LARGE_BLOCK), 1)).bit_length() - 1, _MOST_PARTS)


@inline
def _draws(count: Any) -> int:
    return int(min(np.ceil(count), np.float32(MOST_DRAWS)))


@kernel
def _measure(rows: Rows, first: int, stop: int, of_documents: Any, of_words: Any) -> None:
    for document in range(first, stop):
        size = 0
        for entry in range(rows.starts[document], rows.starts[document + 1]):
            word, draws = item(rows.words, entry), _draws(item(rows.counts, entry))
            put(of_words, word, item(of_words, word) + draws)
            size += draws
        of_documents[document] = size


@inline
def _place(layout: Layout, token: int, document: int, word: int, weight: Any) -> None:
    put(layout.documents, token, document)
    put(layout.words, token, word)
    put(layout.weights, token, weight)


@kernel
def _fill_blocks(
    rows: Rows, first: int, stop: int, part_of: Any, edges: Any, cursors: Any, layout: Layout
) -> None:
    for document in range(first, stop):
        for entry in range(rows.starts[document], rows.starts[document + 1]):
            word, count = item(rows.words, entry), item(rows.counts, entry)
            part, draws = item(part_of, word), _draws(count)
            start, token = item(edges, part), item(cursors, part)
            for _ in range(draws):
                _place(layout, token, document, word, count / np.float32(draws))
                token += STREAMS
                if token >= item(edges, part + 1):  # on to the next stream
                    token = start + (token - start) % STREAMS + 1
            put(cursors, part, token)


@kernel
def _fill_index(rows: Rows, first: int, stop: int, cursors: Any, index: Index) -> None:
    token = index.layout.document_starts[first]
    for document in range(first, stop):
        for entry in range(rows.starts[document], rows.starts[document + 1]):
            word, count = item(rows.words, entry), item(rows.counts, entry)
            start, draws = item(cursors, word), _draws(count)
            for at in range(start, start + draws):
                _place(index.layout, token, document, word, count / np.float32(draws))
                put(index.places, at, token)
                put(index.documents, at, document)
                put(index.weights, at, count / np.float32(draws))
                token += 1
            put(cursors, word, start + draws)
