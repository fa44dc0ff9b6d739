"""The words that the page holds: each topic's commonest, and each of those words' main topics."""

from typing import Any

import numpy as np

from torchmep.analysis.stability import TOP_WORDS
from torchmep.analysis.word_topics import shares_of_words
from torchmep.models.topic.topics import Topics

_WORDS, _WORDS_IN_ALL = 100, 40_000
_LEAST_USES = 3  # beyond a topic's top words. A rarer word says little of it, and may be someone's name
_TOPICS, _LEAST_SHARE = 6, 0.02  # of a word


def word_tables(topics: Topics) -> dict[str, Any]:
    top = topics.top_indices(int(np.clip(_WORDS_IN_ALL // len(topics), TOP_WORDS, _WORDS)))
    everything = topics.counts.numpy()
    counts = np.take_along_axis(everything, top, 1).astype(float).clip(1e-9)
    is_held = (counts >= _LEAST_USES) | (np.arange(top.shape[1]) < TOP_WORDS)
    columns = np.unique(top[is_held])
    shares = shares_of_words(topics, columns.tolist()).T
    rows, owners = np.nonzero(shares >= _LEAST_SHARE)
    order = np.lexsort((-shares[rows, owners], rows))
    mains: list[list[tuple[int, float]]] = [[] for _ in columns]
    for row, topic, share in zip(
        rows[order].tolist(), owners[order].tolist(), shares[rows, owners][order].tolist(), strict=True
    ):
        mains[row].append((topic, round(share, 5)))
    words = [
        {"text": topics.vocabulary[column], "total": _short(total), "topics": main[:_TOPICS]}
        for column, total, main in zip(
            columns.tolist(), everything[:, columns].sum(0).clip(1e-9).tolist(), mains, strict=True
        )
    ]
    return {
        "words": words,
        "counts": [
            list(zip(columns.searchsorted(own[held]).tolist(), map(_short, uses[held].tolist()), strict=True))
            for own, uses, held in zip(top, counts, is_held, strict=True)
        ],
        "tokens": everything.sum(1).clip(1e-9).tolist(),
    }


def _short(count: float) -> float:
    return float(f"{count:.6g}")
