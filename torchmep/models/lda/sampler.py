"""Collapsed Gibbs sweeps, which give SVI a start that it cannot find by itself.

Each token draws a topic with probability ∝ (η + n_kv)(α + n_dk) / (Vη + n_k), its own count left out.
The draw is a race: the largest probability / Exp(1) wins, which takes no running sum and so
vectorises. The counts of the last sweeps are averaged, which predicts better than any one sample.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchmep.kernels.jit import kernel
from torchmep.kernels.rows import row_width
from torchmep.kernels.simd import (
    aligned_zeros,
    full,
    item,
    lanes,
    load,
    load_first,
    maximum,
    only_lane,
    prefetch,
    store,
    tag_lanes,
    tag_of_largest,
    unrolling,
)
from torchmep.kernels.threads import thread_map
from torchmep.models.lda.documents import Documents

TOKEN = np.dtype([("document", np.int32), ("word", np.int32), ("weight", np.float32), ("topic", np.int32)])
_MOST_DRAWS = 32  # a larger count is shared among this many draws
_STREAMS = 16  # distant tokens taken in turn, so that no draw waits for the one before it
_NOISE = 1 << 17
_WINDOW = 1 << 10  # a draw's noise starts within a window that slides slowly, and so stays in cache


def draws(counts: NDArray[Any], most: int = _MOST_DRAWS) -> NDArray[np.int32]:
    """How many topics each non-zero count draws."""
    return np.minimum(np.ceil(counts), most).astype(np.int32)


class Sampler:
    """A Gibbs chain. Its state is `tokens["topic"]` and the counts; each sweep has its own seed.

    Documents and words are each cut into `parts`. Blocks that share neither run side by side, and the
    cut depends on the corpus alone, so the chain is the same on any number of threads.
    Probabilities are raised to the power 1 / `heat`.
    """

    def __init__(
        self, documents: Documents, topics: int, alpha: float, eta: float, seed: int, heat: float = 1
    ) -> None:
        self.topics, self.alpha, self.eta, self.seed = topics, alpha, eta, seed
        counts = documents.counts(np.dtype(np.float32))
        repeats = draws(counts)
        size = int(repeats.sum())
        self.parts = 1 if size < 100_000 else 2 if size < 1_000_000 else 4 if size < 4_000_000 else 8
        word_parts = np.bincount(documents.words % self.parts, repeats, self.parts).astype(np.int64)
        edges = np.concatenate([[0], word_parts.cumsum()])

        random = np.random.default_rng([seed, 0])
        self.tokens = np.empty(size, TOKEN)
        self.by_word = aligned_zeros(documents.width, topics, np.float32)
        self.by_document = aligned_zeros(len(documents), topics, np.float32)
        _lay_out(
            *(
                documents.starts,
                documents.words,
                counts,
                repeats,
                random.integers(topics, size=size, dtype=np.int32),
            ),
            *(edges[:-1].copy(), self.tokens, self.by_word, self.by_document),
        )
        self.totals = self.by_word.sum(0, dtype=np.float64)
        shares = np.linspace(0, len(documents.words), self.parts + 1)[1:-1]
        cuts = [0, *np.searchsorted(documents.starts, shares), len(documents)]
        self.blocks = [
            start + np.searchsorted(self.tokens["document"][start:stop], cuts)
            for start, stop in pairwise(edges)
        ]
        self._scratch = [tuple(aligned_zeros(3, topics, np.float32)) for _ in range(self.parts)]
        noise = random.standard_exponential(_NOISE + _WINDOW + self.by_word.shape[1], np.float32)
        self.noise = np.maximum(noise, np.float32(1e-9)) ** -heat

    def gain(self) -> float:
        """How much better than word frequencies the other tokens predict a token, in nats. From a sample."""
        tokens = self.tokens[:: max(1, len(self.tokens) * self.topics // 2_000_000)]
        own = np.eye(self.topics, dtype=np.float32)[tokens["topic"]] * tokens["weight"][:, None]
        words = self.by_word[tokens["word"], : self.topics] - own + self.eta
        proportions = self.by_document[tokens["document"], : self.topics] - own + self.alpha
        totals = self.totals[: self.topics] + self.eta * len(self.by_word)
        predicted = (words / totals * proportions).sum(1) / proportions.sum(1)
        return float(np.log(np.maximum(predicted * totals.sum() / words.sum(1), 1e-30)).mean())

    def restart_from(self, affinities: NDArray[Any]) -> None:
        """Deal each word's tokens to the topics in proportion to its row."""
        shares = (affinities + 1e-20).cumsum(1)
        choices = np.column_stack(
            [(shares < level * shares[:, -1:]).sum(1) for level in (np.arange(16) + 0.5) / 16]
        )
        picks = np.random.default_rng([self.seed, 5]).integers(16, size=len(self.tokens), dtype=np.uint8)
        self.tokens["topic"] = choices.astype(np.int32)[self.tokens["word"], picks]
        for table, key in (self.by_word, "word"), (self.by_document, "document"):
            table[:] = 0
            np.add.at(
                table.ravel(),
                self.tokens[key] * np.int64(table.shape[1]) + self.tokens["topic"],
                self.tokens["weight"],
            )
        self.totals[:] = self.by_word.sum(0, dtype=np.float64)

    def sweep(self, number: int) -> None:
        seeds = np.random.default_rng([self.seed, 1, number]).integers(2**62, size=(self.parts, self.parts))
        for offset in range(self.parts):

            def run(part: int, offset: int = offset) -> NDArray[np.float32]:
                edges = self.blocks[(part + offset) % self.parts]
                totals, change, scales = self._scratch[part]
                totals[:], change[:] = np.maximum(self.totals, 0) + self.eta * len(self.by_word), 0
                _draw_topics(
                    *(
                        self.tokens[edges[part] : edges[part + 1]],
                        self.by_word,
                        self.by_document,
                        self.topics,
                    ),
                    *(
                        self.alpha,
                        self.eta,
                        totals,
                        change,
                        scales,
                        *np.zeros((2, _STREAMS), np.int32),
                        self.noise,
                        seeds[part, offset],
                    ),
                    unrolling(self.topics, np.float32),
                )
                return change

            for change in thread_map(run, range(self.parts)):
                self.totals += change


@kernel
def _lay_out(
    starts: Any,
    words: Any,
    counts: Any,
    repeats: Any,
    topics: Any,
    cursors: Any,
    tokens: Any,
    by_word: Any,
    by_document: Any,
) -> None:
    for document in range(len(starts) - 1):
        for entry in range(starts[document], starts[document + 1]):
            word, weight = words[entry], counts[entry] / repeats[entry]
            part = word & (len(cursors) - 1)
            for at in range(cursors[part], cursors[part] + repeats[entry]):
                token = tokens[at]
                token.document, token.word, token.weight, token.topic = document, word, weight, topics[at]
                by_word[word, token.topic] += weight
                by_document[document, token.topic] += weight
            cursors[part] += repeats[entry]


@kernel
def _draw_topics(
    tokens: Any,
    by_word: Any,
    by_document: Any,
    topics: int,
    alpha: float,
    eta: float,
    totals: Any,
    change: Any,
    scales: Any,
    drawn: Any,
    movers: Any,
    noise: Any,
    seed: int,
    unrolled: Any,
) -> None:
    width, size = row_width(by_word, unrolled), lanes(by_word)
    mask = size - 1
    while mask < topics - 1:
        mask += mask + 1
    length = -(-len(tokens) // _STREAMS)
    state, window = seed, seed
    for position in range(length):
        if position % 8 == 0:
            for k in range(0, width, size):
                store(scales, k, maximum(load(totals, k) + load(change, k), eta * len(by_word)))
                # A negative scale keeps the padding from winning.
                store(scales, k, 1.0 / load_first(scales, k, topics - k, -1.0))
            window = (window + 16) & (_NOISE - 1)

        # One token of each stream draws, and only then do the counts change, so the draws overlap.
        at, stream = position, 0
        while at < len(tokens):
            token = tokens[np.uint64(at)]
            word, document, old = token.word * width, token.document * width, token.topic
            upcoming = tokens[np.uint64(min(at + 1, len(tokens) - 1))]
            next_word, next_document = upcoming.word * width, upcoming.document * width
            prefetch(tokens.ctypes.data, 4 * at + 32, by_word)
            state = state * 6364136223846793005 + 1442695040888963407
            luck = window + ((state >> 40) & (_WINDOW - 1))
            weight, best = full(by_word, token.weight), full(by_word, -1e38)
            k = 0
            while k < width:
                prefetch(by_word, next_word + k)
                prefetch(by_document, next_document + k)
                own = only_lane(weight, old - k)
                odds = (load(by_word, word + k) - own + eta) * (load(by_document, document + k) - own + alpha)
                best = maximum(best, tag_lanes(odds * (load(scales, k) * load(noise, luck + k)), k, mask))
                k += size
            drawn[np.uint64(stream)] = min(tag_of_largest(best, mask), topics - 1)
            at, stream = at + length, stream + 1

        # Only tokens that moved are listed, without a branch that would be mispredicted.
        at, stream, moved = position, 0, 0
        while at < len(tokens):
            movers[np.uint64(moved)] = stream
            moved += tokens[np.uint64(at)].topic != item(drawn, stream)
            at, stream = at + length, stream + 1
        for mover in range(moved):
            stream = item(movers, mover)
            token = tokens[np.uint64(position + stream * length)]
            word, document, amount = np.uint64(token.word), np.uint64(token.document), token.weight
            old, new = np.uint64(token.topic), np.uint64(item(drawn, stream))
            token.topic = new
            by_word[word, old] -= amount
            by_word[word, new] += amount
            by_document[document, old] -= amount
            by_document[document, new] += amount
            change[old] -= amount
            change[new] += amount
