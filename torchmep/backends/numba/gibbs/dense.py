"""The sweep for few topics, in which a token weighs them all.

Blocks that share neither documents nor words draw side by side, in rounds. Their tables of counts run ahead of the
chain by the momentum's lead, and hold the boosts too.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from torchmep.backends.numba.gibbs.layout import STREAMS, Grid, Layout
from torchmep.backends.numba.gibbs.state import (
    DRAW,
    NOISE_STEP,
    SCALE,
    SHOW_DOCUMENTS,
    SHOW_WORDS,
    SUM_DOCUMENTS,
    SUM_WORDS,
    WINDOW,
    Edges,
    State,
    clear,
    noise_window,
    store_sizes,
    with_lead,
)
from torchmep.backends.numba.rows import row_width
from torchmep.backends.numba.simd import (
    add,
    aligned_zeros,
    differing,
    full,
    item,
    lanes,
    largest_of_each,
    leader,
    load,
    load_first,
    lowest_bit,
    maximum,
    prefetch,
    store,
    store_first,
    tagged,
    tags_plus,
    total,
    unrolling,
    where_tag,
)
from torchmep.backends.numba.workers import Board, Stage, Workers, claim, finish
from torchmep.backends.protocol import FEWEST_TOKENS
from torchmep.core.jit import inline, kernel

_UNROLLED = 8  # vectors at most
_STEADY = 8 * STREAMS  # tokens that draw against the same topic totals
_CLEAR_WORDS, _CLEAR_DOCUMENTS, _DEAL = -2, -1, 1000  # a round is added to `_DEAL` and to `DRAW`


class Table(NamedTuple):
    shown: NDArray[np.float32]
    lead: NDArray[np.float32]  # what `shown` has beyond the counts. Only rows that `may_lead` use it
    previous: NDArray[np.float32]  # the counts when the sweep began
    may_lead: NDArray[np.bool_]

    @classmethod
    def of(cls, may_lead: NDArray[np.bool_], width: int) -> Self:
        shown, lead, previous = (aligned_zeros(len(may_lead), width, np.float32) for _ in range(3))
        return cls(shown, lead, previous, may_lead)


class Tables(NamedTuple):
    words: Table
    documents: Table
    gains: NDArray[
        np.float32
    ]  # of each topic in this sweep, by the documents' part; even rounds read the first half


class Scratch(NamedTuple):
    totals: NDArray[np.float32]  # Vη + n_k, before the block
    gains: NDArray[np.float32]  # since then
    scales: NDArray[np.float32]  # 1 / (Vη + n_k)
    priors: NDArray[np.float32]  # α times that
    races: NDArray[np.float32]  # a vector for each stream
    olds: NDArray[np.int32]
    tags: NDArray[np.float32]  # of the first topics, and then the mask. Constants would not stay in registers


class DenseSweep:
    def __init__(self, grid: Grid, state: State, edges: Edges) -> None:
        layout, width, parts = grid.layout, len(state.alpha), math.isqrt(len(grid.block_starts))
        may_lead = (
            (np.diff(layout.word_starts) >= FEWEST_TOKENS) | (np.diff(state.boosts.starts) > 0),
            np.diff(layout.document_starts) >= FEWEST_TOKENS,
        )
        words, documents = (Table.of(rows, width) for rows in may_lead)
        tables = Tables(words, documents, aligned_zeros(2 * parts, width, np.float32))
        shared = layout, grid.block_starts, state, tables, unrolling(width, np.float32, _UNROLLED)
        jobs = {
            "deal": [Stage(_CLEAR_WORDS, edges.words), Stage(_CLEAR_DOCUMENTS, edges.documents, waits=False)]
            + [Stage(_DEAL + turn, range(parts + 1)) for turn in range(parts)],
            "sweep": [
                Stage(SHOW_WORDS, edges.words),
                Stage(SHOW_DOCUMENTS, edges.documents),
                Stage(SCALE, [0, 1]),
            ]
            + [Stage(DRAW + turn, range(parts + 1)) for turn in range(parts)],
        }
        self.workers = Workers(_work, lambda: (*shared, _scratch(width)), jobs | edges.counting())
        self.kept = [*words[:3], *documents[: 3 if may_lead[1].any() else 1]]

    @staticmethod
    def noise_power(temperature: float) -> float:
        return -temperature

    @staticmethod
    def held(topics: NDArray[Any]) -> NDArray[Any]:
        return topics


def _scratch(width: int) -> Scratch:
    totals, gains, scales, priors = aligned_zeros(4, width, np.float32)
    return Scratch(
        totals=totals,
        gains=gains,
        scales=scales,
        priors=priors,
        races=aligned_zeros(STREAMS, 1, np.float32),
        olds=np.zeros(STREAMS, np.int32),
        tags=np.array([range(STREAMS), [(1 << (width - 1).bit_length()) - 1] * STREAMS], np.int32).view(
            np.float32
        ),
    )


@kernel
def _work(
    board: Board,
    seat: int,
    layout: Layout,
    block_starts: Any,
    state: State,
    tables: Tables,
    unrolled: Any,
    scratch: Scratch,
) -> None:
    width, parts = row_width(tables.gains, unrolled), len(tables.gains) // 2
    while True:
        place = claim(board, seat)
        if place < 0:
            return
        task = board.tasks[place]
        if task.kind >= DRAW:
            turn = task.kind - (_DEAL if task.kind >= _DEAL else DRAW)
            block = task.number * parts + (task.number ^ turn)  # so a word's part seldom changes its thread
            start, stop = block_starts[block], block_starts[block + 1]
            if task.kind >= _DEAL:
                for token in range(start, stop):
                    topic, weight = item(state.topics, token), item(layout.weights, token)
                    add(tables.words.shown, item(layout.words, token) * width + topic, weight)
                    add(tables.documents.shown, item(layout.documents, token) * width + topic, weight)
            else:
                _draw_block(layout, state, tables, scratch, (start, stop), (turn, task.number), width)
        elif task.kind == SCALE:
            store_sizes(state, len(tables.words.shown))
            clear(tables.gains, 0, parts * width)
        else:
            table = tables.documents if task.kind & 1 else tables.words
            if task.kind in (SHOW_WORDS, SHOW_DOCUMENTS):
                _run_ahead(state, table, task, width)
            elif task.kind in (_CLEAR_WORDS, _CLEAR_DOCUMENTS):
                _clear_rows(table, task, width)
            else:
                _copy_counts(table, state.tables[task.kind], task, width)
        finish(board)


@inline
def _transfer(table: Any, row: int, old: int, new: int, weight: Any) -> None:
    add(table, row + old, -weight)
    add(table, row + new, weight)


@inline
def _clear_rows(table: Table, task: Any, width: int) -> None:
    clear(table.shown, task.start * width, task.stop * width)
    for row in range(task.start, task.stop):
        if table.may_lead[row]:
            clear(table.lead, row * width, row * width + width)
            clear(table.previous, row * width, row * width + width)


@inline
def _copy_counts(table: Table, target: Any, task: Any, width: int) -> None:
    """Or add them, to a running sum."""
    is_sum = task.kind in (SUM_WORDS, SUM_DOCUMENTS)
    for row in range(task.start, task.stop):
        has_lead = table.may_lead[row]
        for at in range(row * width, row * width + width, lanes(target)):
            counts = load(table.shown, at) - load(table.lead, at) if has_lead else load(table.shown, at)
            store(target, at, counts + load(target, at) if is_sum else counts)


@inline
def _run_ahead(state: State, table: Table, task: Any, width: int) -> None:
    """Replace the rows' lead. The words' task also sums what it shows."""
    (shown, lead, previous, may_lead), boosts, size = table, state.boosts, lanes(table.shown)
    are_words = task.kind == SHOW_WORDS
    totals = state.totals[task.number if are_words else 0]
    if are_words:
        clear(totals, 0, width)
    for row in range(task.start, task.stop):
        first = row * width
        if may_lead[row]:
            tokens = full(shown, 0.0)
            for k in range(0, width, size):
                tokens += load(previous, first + k)
            # The tolerance is for their rounding.
            momentum = state.settings[0].momentum * np.float32(total(tokens) > FEWEST_TOKENS - 0.01)
            for k in range(0, width, size):
                now = maximum(load(shown, first + k) - load(lead, first + k), 0.0)
                ahead = with_lead(now, load(previous, first + k), momentum)
                store(previous, first + k, now)
                store(lead, first + k, ahead - now)
                store(shown, first + k, ahead)
        if are_words:
            for at in range(item(boosts.starts, row), item(boosts.starts, row + 1)):
                add(shown, first + boosts.topics[at], boosts.amounts[at])
                add(lead, first + boosts.topics[at], boosts.amounts[at])
            for k in range(0, width, size):
                store(totals, k, load(totals, k) + load(shown, first + k))


@inline
def _draw_block(
    layout: Layout, state: State, tables: Tables, scratch: Scratch, span: Any, place: Any, width: int
) -> None:
    (start, stop), (turn, part), settings, size = span, place, state.settings[0], lanes(scratch.gains)
    parts, gains = len(tables.gains) // 2, scratch.gains
    read, written = turn % 2 * parts, (turn + 1) % 2 * parts
    for k in range(0, width, size):
        totals = load(state.sizes, k)
        for other in range(read, read + parts):
            totals += load(tables.gains, other * width + k)
        store(scratch.totals, k, totals)
        store(gains, k, 0.0)
    last = tags_plus(full(gains, 0.0), state.last_topic)
    least = settings.eta * len(tables.words.shown)
    for first in range(start, stop, STREAMS):
        if (first - start) % _STEADY == 0:
            for k in range(0, width, size):
                store(scratch.scales, k, 1.0 / maximum(load(scratch.totals, k) + load(gains, k), least))
                store(scratch.priors, k, load(scratch.scales, k) * load(state.alpha, k))
        # One token of each stream draws, and only then do the counts change, so the draws overlap.
        count = min(STREAMS, stop - first)
        _race(layout, state, tables, scratch, first, count, width)
        olds = load_first(state.topics.ctypes.data, first, count, full(gains, 0.0))
        best = largest_of_each(scratch.races, 0)
        winners = tagged(full(gains, 0.0), best, load(scratch.tags, size))
        news = where_tag(leader(winners, last), state.last_topic, -1, winners, olds)  # whatever rounding does
        store(scratch.olds.ctypes.data, 0, olds)
        store_first(state.topics.ctypes.data, first, count, news)
        movers = differing(olds, news) & ((1 << count) - 1)
        while movers:
            stream, movers = lowest_bit(movers), movers & (movers - 1)
            token = first + stream
            old, new, weight = (
                item(scratch.olds, stream),
                item(state.topics, token),
                item(layout.weights, token),
            )
            word, document = item(layout.words, token) * width, item(layout.documents, token) * width
            _transfer(tables.words.shown, word, old, new, weight)
            _transfer(tables.documents.shown, document, old, new, weight)
            _transfer(gains, 0, old, new, weight)
    for k in range(0, width, size):
        store(
            tables.gains,
            (written + part) * width + k,
            load(tables.gains, (read + part) * width + k) + load(gains, k),
        )


@inline
def _race(
    layout: Layout,
    state: State,
    tables: Tables,
    scratch: Scratch,
    first: int,
    count: int,
    width: int,
) -> None:
    """The padding's α is negative, so it never wins."""
    by_word, by_document, size, at = tables.words.shown, tables.documents.shown, lanes(scratch.tags), 0
    tags, mask, eta = load(scratch.tags, 0), load(scratch.tags, size), full(by_word, state.settings[0].eta)
    noise, offset = state.noise[noise_window(state, first) :], first * NOISE_STEP & (WINDOW - 1)
    for token in range(first, first + count):
        word, document = item(layout.words, token) * width, item(layout.documents, token) * width
        next_word, next_document = (
            item(layout.words, token + STREAMS) * width,
            item(layout.documents, token + STREAMS) * width,
        )
        old, weight = item(state.topics, token), full(by_word, item(layout.weights, token))
        best, k = weight, 0
        while k < width:
            prefetch(by_word, next_word + k)
            prefetch(by_document, next_document + k)
            topics, of_document = tags_plus(tags, k), load(by_document, document + k)
            of_word = load(by_word, word + k) + where_tag(topics, old, -1, eta - weight, eta)
            of_document = where_tag(topics, old, -1, of_document - weight, of_document)
            odds = of_word * (of_document * load(scratch.scales, k) + load(scratch.priors, k))
            odds = tagged(odds * load(noise, offset + k), topics, mask)
            best = leader(odds, best) if k else odds
            k += size
        store(scratch.races, at, best)
        at, offset = at + size, (offset + NOISE_STEP) & (WINDOW - 1)
