"""Which of a model's topics do other runs find too?

Two topics overlap by Σ_v √(p_v q_v). Part of that is only the corpus's common words: c, the product of
each topic's overlap with the corpus. Similarity is the share of the rest, (overlap − c) / (1 − c). It is
1 for equal topics and about 0 for unrelated ones. A topic that is hardly more than the corpus's common
words has nothing of its own to share, and scores low even against itself.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from torchmep.analysis.coherence import coherence
from torchmep.corpus import Corpus
from torchmep.models.lda.model import LDAVariational

SIMILAR = 0.6  # a run has found a topic if it has one this similar, unless chance demands more
QUORUM = 0.8  # of the runs
DUPLICATE = 0.85
DEAD = 0.1  # of an equal share of the tokens
TOP_WORDS, KEPT_WITHIN = 10, 20  # a top word is core if every run has it in this many
_LEAST_OWN = 0.15  # 1 − c is never taken as less
_CLEARLY = 0.15  # how much better a union of topics must match than a single one
_MOST_PARTS = 3

Array = NDArray[np.float64]


@dataclass(frozen=True)
class TopicStability:
    topic: int
    label: str
    share: float
    status: str  # "stable", "split", "merged", "unstable", "duplicate" or "dead"
    found_in: int
    similarity: float  # the mean over the runs, without the most similar one, which the model came from
    coherence: float
    core_words: tuple[str, ...]
    wavering_words: tuple[str, ...]


class _Topics:
    """Expected counts, without the prior, which would make all small topics look alike."""

    def __init__(self, counts: Array, common: Array) -> None:
        self.counts, self.common = counts, common
        self.roots = np.sqrt(counts / np.maximum(counts.sum(1, keepdims=True), 1e-300))

    def similarities(self, other: "_Topics") -> Array:
        chance = np.outer(self.roots @ self.common, other.roots @ self.common)
        return (self.roots @ other.roots.T - chance) / np.maximum(1 - chance, _LEAST_OWN)

    def best_union(self, order: Any, target: "_Topics", topic: int) -> float:
        """The best similarity to one of `target`'s topics among the sums of the first few in `order`."""
        unions = _Topics(self.counts[order[:_MOST_PARTS]].cumsum(0)[1:], self.common)
        return float(unions.similarities(_Topics(target.counts[[topic]], self.common)).max(initial=0))


def _topics(model: LDAVariational, common: Array) -> _Topics:
    return _Topics(np.maximum(model.lam.detach().cpu().double().numpy() - model.eta, 0), common)


def _common_words(model: LDAVariational) -> Array:
    counts = _topics(model, np.empty(0)).counts.sum(0)
    return np.sqrt(counts / counts.sum())


def _pair(model: LDAVariational, run: LDAVariational) -> tuple[Array, NDArray[np.int64]]:
    common = _common_words(model)
    similarities = _topics(model, common).similarities(_topics(run, common))
    return similarities, linear_sum_assignment(similarities, maximize=True)[1]


def counterparts(model: LDAVariational, run: LDAVariational) -> NDArray[np.int64]:
    """For each topic of `model`, the run's topic that is paired with it, one to one."""
    return _pair(model, run)[1]


def paired_similarities(model: LDAVariational, run: LDAVariational) -> Array:
    similarities, partners = _pair(model, run)
    return similarities[range(model.topics), partners]


def _fate(
    topic: int, paired: float, similarities: Array, mine: _Topics, theirs: _Topics, similar: float
) -> str:
    """What one run did with the topic."""
    if paired > max(1 - _CLEARLY, similar):
        return "found"
    nearest = np.argsort(-similarities[topic])
    fellows = [topic, *(other for other in np.argsort(-similarities[:, nearest[0]]) if other != topic)]
    unions = {
        "split": theirs.best_union(nearest, mine, topic),
        "merged": mine.best_union(fellows, theirs, nearest[0]),
    }
    fate = max(unions, key=unions.__getitem__)
    # A union says something about this topic only if the topic is a real part of it.
    is_part = similarities[topic, nearest[0]] > similar / 3
    single = similarities[topic, nearest[0]] if fate == "split" else similarities[:, nearest[0]].max()
    if is_part and unions[fate] >= max(similar, single + _CLEARLY):
        return fate
    return "found" if paired >= similar else "lost"


def stability(
    model: LDAVariational, runs: Sequence[LDAVariational], corpus: Corpus, threshold: float = SIMILAR
) -> list[TopicStability]:
    """A row for each topic of `model`. The runs must have its words, in its order."""
    common, topics = _common_words(model), range(model.topics)
    mine, shares, top = _topics(model, common), model.topic_shares(), model.top_indices(TOP_WORDS)
    fates: list[Counter[str]] = [Counter() for _ in topics]
    scores, is_core = [], np.ones(top.shape, bool)
    for run in runs:
        theirs, (similarities, partners) = _topics(run, common), _pair(model, run)
        scores.append(similarities[topics, partners])
        # The nearest topic, not the partner: a run that merges two topics keeps the words of both.
        is_core &= (top[:, :, None] == run.top_indices(KEPT_WITHIN)[similarities.argmax(1), None, :]).any(2)
        for topic in topics:
            fates[topic][_fate(topic, scores[-1][topic], similarities, mine, theirs, threshold)] += 1
    scores.pop(int(np.argmax(np.mean(scores, axis=1))))

    larger = np.argsort(np.argsort(shares))[None, :] > np.argsort(np.argsort(shares))[:, None]
    is_duplicate: Any = ((mine.similarities(mine) >= DUPLICATE) & larger).any(1)
    quorum, coherences, words = (
        math.ceil(QUORUM * len(runs)),
        coherence(model, corpus),
        np.array(model.vocabulary, object)[top],
    )

    def status(topic: int) -> str:
        fate = fates[topic]
        if shares[topic] < DEAD / model.topics:
            return "dead"
        if is_duplicate[topic]:
            return "duplicate"
        if fate["found"] >= quorum:
            return "stable"
        if len(runs) - fate["lost"] >= quorum:
            return "split" if fate["split"] > fate["merged"] else "merged"
        return "unstable"

    return [
        TopicStability(
            topic=topic,
            label=" ".join(words[topic, :3]),
            share=float(shares[topic]),
            status=status(topic),
            found_in=fates[topic]["found"],
            similarity=float(np.mean([score[topic] for score in scores])),
            coherence=float(coherences[topic]),
            core_words=tuple(words[topic, is_core[topic]]),
            wavering_words=tuple(words[topic, ~is_core[topic]]),
        )
        for topic in topics
    ]
