"""What a chain holds, and the steps that both kinds of sweep take.

A draw is a race: the largest odds / Exp(1) wins, which takes no running sum and so vectorises.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchmep.backends.numba.simd import full, lanes, load, maximum, store
from torchmep.backends.numba.workers import Stage
from torchmep.core.jit import inline

TOPIC_BITS = 16
TOPIC = (1 << TOPIC_BITS) - 1
SETTINGS = np.dtype(
    [("eta", np.float32), ("temperature", np.float32), ("momentum", np.float32), ("key", np.int64)],
    align=True,
)
WINDOW = 1 << 10  # a draw's noise starts anywhere in so many numbers, which stay in cache
DRAWS_A_WINDOW = 1 << 9
NOISE_SIZE = 1 << 17
NOISE_STEP = 389  # from one draw's start to the next's
COUNT_WORDS, COUNT_DOCUMENTS, SUM_WORDS, SUM_DOCUMENTS, SHOW_WORDS, SHOW_DOCUMENTS, SCALE, DRAW = range(
    8
)  # kinds of task


class Edges(NamedTuple):
    """Of the tasks."""

    words: list[int]
    documents: list[int]

    def counting(self) -> dict[str, list[Stage]]:
        return {
            "count": [Stage(COUNT_WORDS, self.words), Stage(COUNT_DOCUMENTS, self.documents, waits=False)],
            "sum": [Stage(SUM_WORDS, self.words), Stage(SUM_DOCUMENTS, self.documents, waits=False)],
        }


class WordBoosts(NamedTuple):
    starts: NDArray[np.int64]
    topics: NDArray[np.int64]
    amounts: NDArray[np.float32]


class State(NamedTuple):
    last_topic: int
    topics: NDArray[np.uint32]  # the tokens', under `TOPIC`
    tables: tuple[NDArray[np.float32], ...]  # by word and by document, if asked for; then their running sums
    boosts: WordBoosts
    settings: NDArray[Any]  # one record, for this sweep
    noise: NDArray[np.float32]  # Exp(1), to the power −temperature if the race is to temper
    alpha: NDArray[np.float32]
    totals: NDArray[np.float32]  # a row for each task that shows words
    sizes: NDArray[np.float32]  # Vη + n_k, when the sweep began


@inline
def clear(array: Any, start: int, stop: int) -> None:
    for at in range(start, stop, lanes(array)):
        store(array, at, 0.0)


@inline
def with_lead(now: Any, before: Any, momentum: Any) -> Any:
    larger = maximum(now, before)
    return now + (now - before) * (now + before - larger) * momentum / (larger + 1.0)


@inline
def tag_mask(topics: int) -> int:
    mask = 15
    while mask < topics - 1:
        mask += mask + 1
    return mask


@inline
def mixed(number: int) -> int:
    """SplitMix64's hash."""
    bits = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@inline
def advanced(random: int) -> int:
    return random * 6364136223846793005 + 1442695040888963407


@inline
def uniform(random: int) -> Any:
    return (np.float32((random >> 41) & 0x7FFFFF) + np.float32(0.5)) * np.float32(2.0**-23)


@inline
def noise_window(state: State, token: int) -> int:
    """Where the noise of that token's draw begins, less an offset under `WINDOW`."""
    return mixed(state.settings[0].key + token // DRAWS_A_WINDOW) & (NOISE_SIZE - 1)


@inline
def store_sizes(state: State, words: int) -> None:
    sizes, width = state.sizes, len(state.sizes)
    for k in range(0, width, lanes(sizes)):
        size = full(sizes, state.settings[0].eta * words)
        for task in range(len(state.totals)):
            size += load(state.totals, task * width + k)
        store(sizes, k, size)
