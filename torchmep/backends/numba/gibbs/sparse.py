"""The sweep for many topics, in which a token weighs only those that its document has.

With φ_k the word's part of the odds, a token's odds fall into three buckets that race each other: its own topic;
n_dk φ_k over the document's other topics; and α_k φ_k over all others, which is summed once for each word.
Words take turns in groups. Within a group the documents' counts hold still, so that words draw independently.
"""

from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from torchmep.backends.numba.gibbs.layout import Index, cuts, starts_of
from torchmep.backends.numba.gibbs.state import (
    COUNT_DOCUMENTS,
    COUNT_WORDS,
    DRAW,
    DRAWS_A_WINDOW,
    NOISE_STEP,
    SCALE,
    SHOW_DOCUMENTS,
    SHOW_WORDS,
    SUM_WORDS,
    TOPIC,
    TOPIC_BITS,
    WINDOW,
    Edges,
    State,
    advanced,
    clear,
    mixed,
    noise_window,
    store_sizes,
    tag_mask,
    uniform,
    with_lead,
)
from torchmep.backends.numba.simd import (
    add,
    aligned_zeros,
    count_up_to,
    full,
    item,
    lane_count,
    lanes,
    largest_of_each,
    leader,
    load,
    load_first,
    look_up,
    maximum,
    prefetch,
    put,
    store,
    store_first,
    tagged,
    transpose_square,
    where_less,
    where_tag,
)
from torchmep.backends.numba.special import exp, log
from torchmep.backends.numba.workers import Board, Stage, Workers, claim, finish
from torchmep.backends.protocol import FEWEST_TOKENS
from torchmep.core.jit import inline, kernel

GROUPS = 4
_TOKENS = 64  # of a word, that race before those whose third bucket won are drawn
_AHEAD = 4  # tokens whose documents' lists are on their way
_SQUARE = lane_count(np.float32) ** 2
_ROUNDING = 1.0028  # makes up, on average, for the bits that a tag cuts off


class Lists(NamedTuple):
    """The topics that each word, or each document, has. All values are to the power 1 / temperature."""

    starts: NDArray[np.int64]
    sizes: NDArray[np.int32]
    entries: NDArray[
        np.float32
    ]  # what the count adds to the prior, tagged with its topic; zeros fill a vector
    own: NDArray[np.float32]  # for each token: its topic's prior and count, without it

    @classmethod
    def of(cls, sizes: NDArray[np.int64], topics: int, tokens: int) -> Self:
        room = np.minimum(sizes, topics)
        starts = starts_of(room + -room % lane_count(np.float32))
        entries = aligned_zeros(1, starts[-1] + 1, np.float32)[0]
        return cls(starts, np.zeros(len(sizes), np.int32), entries, np.empty(tokens, np.float32))


class Shown(NamedTuple):
    words: Lists
    documents: Lists
    topics: NDArray[np.uint32]  # the tokens' when the sweep began, in the order of their words
    tempered: NDArray[np.float32]  # rows of α, of η / (Vη + n_k) and of 1 / (Vη + n_k), to that power


class Scratch(NamedTuple):
    now: NDArray[np.float32]
    before: NDArray[np.float32]
    counts: NDArray[np.float32]  # of the listed topics
    listed: NDArray[np.int32]
    tags: NDArray[np.float32]  # the same memory
    phi: NDArray[np.float32]
    running: NDArray[np.float32]  # sums of α φ down each lane, in transposed squares
    lane_starts: NDArray[np.float32]
    undrawn: NDArray[np.int64]
    is_listed: NDArray[np.uint8]
    races: NDArray[np.float32]  # a vector for each token
    own: NDArray[np.float32]
    winners: NDArray[np.float32]  # tagged; negative where the third bucket won
    winner_bits: NDArray[np.int32]  # the same memory


class SparseSweep:
    def __init__(self, index: Index, state: State, edges: Edges) -> None:
        topics, size = state.last_topic + 1, len(index.places)
        shown = Shown(
            words=Lists.of(np.diff(index.layout.word_starts + state.boosts.starts), topics, size),
            documents=Lists.of(np.diff(index.layout.document_starts), topics, size),
            topics=np.empty(size, np.uint32),
            tempered=aligned_zeros(3, topics, np.float32),
        )
        draws = cuts(index.layout.word_starts, 4 * len(edges.words) - 4, topics // 200)
        turns = [
            (Stage(SHOW_DOCUMENTS, edges.documents), Stage(DRAW + group, draws)) for group in range(GROUPS)
        ]
        jobs = {
            "sweep": [Stage(SHOW_WORDS, edges.words), Stage(SCALE, [0, 1]), *chain.from_iterable(turns)],
        }
        self.workers = Workers(
            _work, lambda: (index, state, shown, _scratch(topics)), jobs | edges.counting()
        )
        self.kept: list[NDArray[Any]] = []

    @staticmethod
    def noise_power(temperature: float) -> float:
        """The odds themselves are tempered."""
        return -1.0

    @staticmethod
    def held(topics: NDArray[Any]) -> NDArray[Any]:
        """Above its topic, a token holds the one before its last draw."""
        return topics.astype(np.uint32) * np.uint32(1 + (1 << TOPIC_BITS))


def _scratch(topics: int) -> Scratch:
    now, before, counts, tags, phi, lane_starts = aligned_zeros(6, topics + 17, np.float32)
    own, winners = aligned_zeros(2, _TOKENS, np.float32)
    return Scratch(
        now=now,
        before=before,
        counts=counts,
        listed=tags.view(np.int32),
        tags=tags,
        phi=phi,
        running=aligned_zeros(-(-topics // _SQUARE), _SQUARE, np.float32),
        lane_starts=lane_starts,
        undrawn=np.zeros(_TOKENS, np.int64),
        is_listed=np.zeros(topics, np.uint8),
        races=aligned_zeros(_TOKENS, 1, np.float32),
        own=own,
        winners=winners,
        winner_bits=winners.view(np.int32),
    )


@kernel
def _work(board: Board, seat: int, index: Index, state: State, shown: Shown, scratch: Scratch) -> None:
    while True:
        place = claim(board, seat)
        if place < 0:
            return
        task = board.tasks[place]
        side, lists = (index.layout.document_starts, state.topics, index.layout.weights), shown.documents
        if task.kind in (SHOW_WORDS, COUNT_WORDS, SUM_WORDS):
            _gather(index, state, shown.topics, task)
            side, lists = (index.layout.word_starts, shown.topics, index.weights), shown.words
        if task.kind in (SHOW_WORDS, SHOW_DOCUMENTS):
            _list_rows(state, side, lists, scratch, task)
        elif task.kind >= DRAW:
            _draw_words(index, state, shown, scratch, task)
        elif task.kind == SCALE:
            store_sizes(state, len(shown.words.sizes))
            _temper_priors(state, shown.tempered)
        else:
            _count(state, task, *side)
        finish(board)


@inline
def _gather(index: Index, state: State, gathered: Any, task: Any) -> None:
    """The topics of the task's words. In one loop with their counting, each read would wait for the last write."""
    places, stop = index.places, index.layout.word_starts[task.stop]
    for at in range(index.layout.word_starts[task.start], stop):
        prefetch(state.topics.ctypes.data, item(places, min(at + 64, stop - 1)), state.alpha)
        put(gathered, at, item(state.topics, item(places, at)))


@inline
def _count(state: State, task: Any, starts: Any, topics: Any, weights: Any) -> None:
    """Fill the task's rows of a table, or add to those of a running sum."""
    table, width = state.tables[task.kind], len(state.sizes)
    if task.kind in (COUNT_WORDS, COUNT_DOCUMENTS):
        clear(table, task.start * width, task.stop * width)
    for row in range(task.start, task.stop):
        for at in range(item(starts, row), item(starts, row + 1)):
            add(table, row * width + (item(topics, at) & TOPIC), item(weights, at))


@inline
def _tempered(value: Any, temperature: Any) -> Any:
    value = maximum(value, 1e-30)
    return value if temperature == 1 else exp(log(value) * (np.float32(1) / temperature))


@inline
def _temper_priors(state: State, tempered: Any) -> None:
    settings, width = state.settings[0], len(state.sizes)
    for k in range(0, width, lanes(tempered)):
        store(tempered, k, 0.0)
        store_first(
            tempered, k, state.last_topic + 1 - k, _tempered(load(state.alpha, k), settings.temperature)
        )
        store(tempered, width + k, _tempered(settings.eta / load(state.sizes, k), settings.temperature))
        store(tempered, 2 * width + k, _tempered(1.0 / load(state.sizes, k), settings.temperature))


@inline
def _list_rows(state: State, side: Any, lists: Lists, scratch: Scratch, task: Any) -> None:
    now, before, listed, boosts, settings = (
        scratch.now,
        scratch.before,
        scratch.listed,
        state.boosts,
        state.settings[0],
    )
    (starts, held, weights), temperature, are_words = side, settings.temperature, task.kind == SHOW_WORDS
    if are_words:
        clear(state.totals[task.number], 0, len(state.sizes))
    for row in range(task.start, task.stop):
        size, length = 0, np.float32(0)
        for at in range(item(starts, row), item(starts, row + 1)):
            topics, weight = item(held, at), item(weights, at)
            put(listed, size, topics & TOPIC)
            size, length = size + 1 - item(scratch.is_listed, topics & TOPIC), length + weight
            put(scratch.is_listed, topics & TOPIC, 1)
            add(now, topics & TOPIC, weight)
            add(before, topics >> TOPIC_BITS, weight)

        if length >= FEWEST_TOKENS:
            for j in range(0, size, lanes(now)):
                store(
                    scratch.counts,
                    j,
                    with_lead(look_up(now, listed, j), look_up(before, listed, j), settings.momentum),
                )
            for j in range(size):
                put(now, item(listed, j), item(scratch.counts, j))
        if are_words:
            for at in range(item(boosts.starts, row), item(boosts.starts, row + 1)):
                listed[size] = boosts.topics[at]
                size += item(now, boosts.topics[at]) == 0
                add(now, boosts.topics[at], boosts.amounts[at])
            for j in range(size):
                add(
                    state.totals, task.number * len(state.sizes) + item(listed, j), item(now, item(listed, j))
                )

        lists.sizes[row] = size
        for j in range(0, size, lanes(now)):
            added = look_up(now, listed, j)
            if temperature != 1:
                prior = full(now, settings.eta) if are_words else look_up(state.alpha, listed, j)
                added = _tempered(added + prior, temperature) - _tempered(prior, temperature)
            entries = tagged(maximum(added * _ROUNDING, 1e-20), load(scratch.tags, j), TOPIC)
            store(lists.entries, item(lists.starts, row) + j, 0.0)
            store_first(lists.entries, item(lists.starts, row) + j, size - j, entries)
        for at in range(item(starts, row), item(starts, row + 1)):
            topics = item(held, at)
            prior_of_own = settings.eta if are_words else item(state.alpha, topics & TOPIC)
            put(lists.own, at, item(now, topics & TOPIC) - item(weights, at) + prior_of_own)
            put(before, topics >> TOPIC_BITS, 0.0)
        for j in range(size):
            put(now, item(listed, j), 0.0)
            put(scratch.is_listed, item(listed, j), 0)
    stop = starts[task.stop]
    for at in range(starts[task.start], stop, lanes(now)):
        store_first(
            lists.own, at, stop - at, _tempered(load_first(lists.own, at, stop - at, 1.0), temperature)
        )


@inline
def _draw_words(index: Index, state: State, shown: Shown, scratch: Scratch, task: Any) -> None:
    group, starts = task.kind - DRAW, index.layout.word_starts
    for word in range(task.start + (group - task.start) % GROUPS, task.stop, GROUPS):
        if starts[word] < starts[word + 1]:
            _weigh_word(shown, scratch, word)
        for start in range(starts[word], starts[word + 1], _TOKENS):
            stop, random = min(start + _TOKENS, starts[word + 1]), mixed(state.settings[0].key + start)
            _fetch(index, shown, stop if stop < starts[word + 1] else starts[min(word + GROUPS, task.stop)])
            noise = state.noise[noise_window(state, start) :]
            _race_documents(index, state, shown, scratch, start, stop, noise)
            undrawn = _race_buckets(
                shown, scratch, start, stop, state.noise[noise_window(state, -1 - start) :]
            )
            _draw_from_all(shown, scratch, start, undrawn, random)
            for at in range(start, stop):
                new = min(item(scratch.winner_bits, at - start) & TOPIC, state.last_topic)
                put(state.topics, item(index.places, at), new | item(shown.topics, at) << TOPIC_BITS)


@inline
def _fetch(index: Index, shown: Shown, start: int) -> None:
    """The tokens that draw next. The processor would not foresee the jump to a group's next word."""
    own = shown.words.own
    for at in range(start, start + _TOKENS + lanes(own), lanes(own)):
        prefetch(own, at)
        for address in index.places.ctypes.data, index.documents.ctypes.data, shown.topics.ctypes.data:
            prefetch(address, at, own)


@inline
def _weigh_word(shown: Shown, scratch: Scratch, word: int) -> None:
    """φ, and the running sums of the third bucket."""
    phi, tempered, size, width = scratch.phi, shown.tempered, lanes(scratch.phi), shown.tempered.shape[1]
    for k in range(0, width, size):
        store(phi, k, load(tempered, width + k))
    start = shown.words.starts[word]
    for j in range(0, shown.words.sizes[word], size):
        store(scratch.tags, j, load(shown.words.entries, start + j))
    for j in range(shown.words.sizes[word]):
        topic = item(scratch.listed, j) & TOPIC
        add(phi, topic, item(scratch.tags, j) * item(tempered, 2 * width + topic))
    running = full(phi, 0.0)
    for k in range(0, scratch.running.size, size):
        if k < width:
            running += load(phi, k) * load(tempered, k)
        store(scratch.running, k, running)
    for lane in range(size):
        put(
            scratch.lane_starts,
            lane + 1,
            item(scratch.lane_starts, lane) + item(scratch.running, width - size + lane),
        )
    for square in range(len(scratch.running)):
        transpose_square(scratch.running[square])


@inline
def _race_documents(
    index: Index, state: State, shown: Shown, scratch: Scratch, start: int, stop: int, noise: Any
) -> None:
    """The second bucket, down to a vector for each token."""
    phi, lists, size = scratch.phi, shown.documents, lanes(scratch.phi)
    mask, offset = tag_mask(shown.tempered.shape[1]), start * NOISE_STEP
    last = -1
    for at in range(start, stop):
        document, ahead = item(index.documents, at), min(at + _AHEAD, len(index.places) - 1)
        first, upcoming = item(lists.starts, document), item(lists.starts, item(index.documents, ahead))
        prefetch(lists.own, item(index.places, at))
        prefetch(state.topics.ctypes.data, item(index.places, at), phi)
        old, offset = item(shown.topics, at) & TOPIC, (offset + NOISE_STEP) & (WINDOW - 1)
        best, j, listed = full(phi, 0.0), 0, item(lists.sizes, document)
        is_repeat, last = document == last, document  # a word's tokens in one document share their odds
        while j < listed:
            prefetch(lists.entries, upcoming + j)
            entries = load(lists.entries, first + j)
            odds = load(scratch.counts, j) if is_repeat else look_up(phi, lists.entries, first + j) * entries
            store(scratch.counts, j, odds)
            odds = where_tag(entries, old, TOPIC, 0.0, odds * load(noise, offset + j))
            best = leader(tagged(odds, entries, mask), best)
            j += size
        store(scratch.races, (at - start) * size, best)
    for at in range(start, stop):
        put(scratch.own, at - start, item(lists.own, item(index.places, at)))


@inline
def _race_buckets(shown: Shown, scratch: Scratch, start: int, stop: int, noise: Any) -> int:
    """Tokens whose third bucket wins are listed in `undrawn`. Returns their number."""
    phi, size, tempered = scratch.phi, lanes(scratch.phi), shown.tempered
    mask, offset = tag_mask(tempered.shape[1]), start % DRAWS_A_WINDOW
    for j in range(0, stop - start, size):
        olds = load_first(shown.topics.ctypes.data, start + j, stop - start - j, full(phi, 0.0))
        store(scratch.tags, 0, olds)
        own = load(scratch.own, j) * load_first(shown.words.own, start + j, stop - start - j, 0.0)
        own *= look_up(tempered[2], scratch.tags, 0) * load(noise, offset + j)
        rest = item(scratch.lane_starts, size) - look_up(phi, scratch.tags, 0) * look_up(
            tempered, scratch.tags, 0
        )
        best = largest_of_each(scratch.races, j * size)
        winners = where_less(
            own, best, tagged(full(phi, 0.0), best, mask), tagged(full(phi, 0.0), olds, mask)
        )
        store(
            scratch.winners,
            j,
            where_less(
                maximum(own, best), rest * load(noise, offset + DRAWS_A_WINDOW + _TOKENS + j), -1.0, winners
            ),
        )
    undrawn = 0
    for j in range(stop - start):
        put(scratch.undrawn, undrawn, j)
        undrawn += item(scratch.winner_bits, j) < 0
    return undrawn


@inline
def _draw_from_all(shown: Shown, scratch: Scratch, start: int, undrawn: int, random: int) -> None:
    """Find a lane, and then a depth in it. The level steps over the token's own topic."""
    running, lane_starts, size = scratch.running, scratch.lane_starts, lanes(scratch.running)
    for index in range(undrawn):
        j, random = item(scratch.undrawn, index), advanced(random)
        old = item(shown.topics, start + j) & TOPIC
        own, lane = item(scratch.phi, old) * item(shown.tempered, old), old % size
        own_end = item(lane_starts, lane) + item(running, (old & -_SQUARE) + lane * size + old // size % size)
        level = uniform(random) * (item(lane_starts, size) - own)
        level += own * np.float32(level >= own_end - own)
        lane, depth = count_up_to(load(lane_starts, 0), level) - 1 & size - 1, 0
        for square in range(len(running)):
            depth += count_up_to(
                load(running, square * _SQUARE + lane * size), level - item(lane_starts, lane)
            )
        put(scratch.winner_bits, j, min(depth * size + lane, TOPIC))
