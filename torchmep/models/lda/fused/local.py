"""Local steps: iterate one document's γ on a topics × words tile that stays in cache.

Most topics die out within a few steps. They are then frozen: their rows are summed into the tile's
last row, which takes part as one more topic with γ = α. The last step thaws them all, so no token
is lost and convergence is judged on every topic.
"""

from typing import Any

from torchmep.kernels.jit import inline, kernel
from torchmep.kernels.rows import row_dots, row_mix
from torchmep.kernels.simd import (
    full,
    lanes,
    largest,
    load,
    load_first,
    maximum,
    store,
    total,
    transpose_square,
    where_less,
)
from torchmep.models.lda.fused.weights import store_ratios, store_row_weights

_DEAD = 0.01  # tokens


@inline
def _gather_tile(
    weights: Any, words: Any, start: int, count: int, tile: Any, stride: int, square: Any
) -> None:
    size, width = lanes(weights), weights.shape[1]
    for j in range(0, count, size):
        for k in range(0, width, size):
            for i in range(size):
                store(square, i * size, load(weights, words[start + min(j + i, count - 1)] * width + k))
            transpose_square(square)
            for i in range(size):
                store(tile, (k + i) * stride + j, load(square, i * size))
        store(tile, width * stride + j, 0.0)


@kernel
def infer_documents(
    starts: Any,
    words: Any,
    counts: Any,
    lengths: Any,
    weights: Any,
    gamma: Any,
    alpha: float,
    steps: int,
    tolerance: float,
    first: int,
    last: int,
    lost: Any,
    tile: Any,
    square: Any,
    ratios: Any,
    topic_of: Any,
    current: Any,
    previous: Any,
    proportions: Any,
    dots: Any,
) -> None:
    """Converge γ for documents `first` to `last`. One whose z underflows is marked in `lost`."""
    topics, frozen_row, size = gamma.shape[1], weights.shape[1], lanes(weights)
    for document in range(first, last):
        start = starts[document]
        count = starts[document + 1] - start
        stride = count + -count % size
        _gather_tile(weights, words, start, count, tile, stride, square)
        # Freezing pays only while it saves vectors or long rows.
        dead = alpha + min(_DEAD, 0.1 * lengths[document] / topics)
        may_freeze = topics * stride > 8 * size
        live = 0
        for step in range(steps):
            if live == 0:  # all topics take part
                live = topics
                for k in range(topics):
                    topic_of[k], current[k] = k, gamma[document, k]
            topic_of[live], current[live] = frozen_row, alpha
            slots = live + (live < topics)
            store_row_weights(current, slots, proportions)
            row_mix(tile, stride, topic_of, slots, proportions, stride, ratios)
            lost[document] = not store_ratios(counts, start, count, ratios)
            if lost[document]:
                break
            row_dots(tile, stride, topic_of, 0, live, ratios, 0, stride, dots, 0)

            change = dying = full(weights, 0.0)
            for k in range(0, live, size):
                old = load_first(current, k, live - k, alpha)
                new = load_first(dots, k, live - k, 0.0) * load(proportions, k) + alpha
                change += maximum(new - old, old - new)
                dying += where_less(new, dead, where_less(new, old, 1.0, 0.0), 0.0)
                store(previous, k, old)
                store(current, k, new)

            converged = total(change) < tolerance * topics
            if converged or step >= steps - 2:
                for k in range(live):
                    gamma[document, topic_of[k]] = current[k]
                if converged and live == topics:
                    break
                live, may_freeze = 0, False
            elif may_freeze and largest(dying) > 0:
                kept = 0
                for k in range(live):
                    topic = topic_of[k]
                    if current[k] < dead and current[k] < previous[k]:
                        gamma[document, topic] = current[k]
                        for j in range(0, stride, size):
                            at = frozen_row * stride + j
                            store(tile, at, load(tile, at) + load(tile, topic * stride + j))
                    else:
                        topic_of[kept], current[kept] = topic, current[k]
                        kept += 1
                live = kept
