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
from torch import Tensor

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

    def __init__(self, counts: Tensor, common: Tensor | None = None) -> None:
        self.counts, self.roots = counts, _roots(counts)
        self.common = _roots(counts.sum(0)) if common is None else common
        self.plainness = self.roots @ self.common

    @classmethod
    def of(cls, model: LDAVariational, beside: "_Topics | None" = None) -> "_Topics":
        counts = (model.lam.detach().cpu().float() - model.eta).clamp_(min=0)
        return cls(counts, beside.common if beside else None)

    def similarities(self, other: "_Topics") -> Array:
        chance = self.plainness.outer(other.plainness)
        return ((self.roots @ other.roots.T - chance) / (1 - chance).clamp(min=_LEAST_OWN)).double().numpy()

    def paired(self, other: "_Topics") -> tuple[Array, NDArray[np.int64]]:
        """All similarities, and each topic's partner."""
        similarities = self.similarities(other)
        return similarities, linear_sum_assignment(similarities, maximize=True)[1]

    def best_union(self, order: Any, target: "_Topics", topic: int) -> float:
        """The best similarity to one of `target`'s topics among the sums of the first few in `order`."""
        unions = _Topics(self.counts[list(map(int, order[:_MOST_PARTS]))].cumsum(0)[1:], self.common)
        return float(unions.similarities(_Topics(target.counts[topic, None], self.common)).max(initial=0))


def _roots(counts: Tensor) -> Tensor:
    return (counts / counts.sum(-1, keepdim=True).clamp(min=1e-30)).sqrt_()


def counterparts(model: LDAVariational, run: LDAVariational) -> tuple[Array, NDArray[np.int64]]:
    """For each topic of `model`, its similarity to the run's topic that it is paired with, and that topic."""
    mine = _Topics.of(model)
    similarities, partners = mine.paired(_Topics.of(run, mine))
    return similarities[range(model.topics), partners], partners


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


def _most_telling(counts: NDArray[Any], top: NDArray[np.int64]) -> NDArray[np.int64]:
    """The places of three top words with the most p(word | topic) p(topic | word). Topics share their first words."""
    scores = np.take_along_axis(counts, top, 1) ** 2 / np.maximum(counts.sum(0), 1e-30)[top]
    return np.argsort(-scores, axis=1, kind="stable")[:, :3]


def stability(
    model: LDAVariational, runs: Sequence[LDAVariational], corpus: Corpus, threshold: float = SIMILAR
) -> list[TopicStability]:
    """A row for each topic of `model`. The runs must have its words, in its order."""
    mine, topics = _Topics.of(model), range(model.topics)
    shares, top = model.topic_shares(), model.top_indices(TOP_WORDS)

    def compared(run: LDAVariational) -> tuple[Array, list[str], Any]:
        theirs = _Topics.of(run, mine)
        similarities, partners = mine.paired(theirs)
        paired = similarities[topics, partners]
        # The nearest topic, not the partner: a run that merges two topics keeps the words of both.
        is_kept = (top[:, :, None] == run.top_indices(KEPT_WITHIN)[similarities.argmax(1), None, :]).any(2)
        return paired, [_fate(k, paired[k], similarities, mine, theirs, threshold) for k in topics], is_kept

    scores, by_run, kept = map(list, zip(*model.each(compared, runs), strict=True))
    fates, is_core = list(map(Counter, zip(*by_run, strict=True))), np.all(kept, axis=0)
    scores.pop(int(np.argmax(np.mean(scores, axis=1))))

    larger = np.argsort(np.argsort(shares))[None, :] > np.argsort(np.argsort(shares))[:, None]
    is_duplicate: Any = ((mine.similarities(mine) >= DUPLICATE) & larger).any(1)
    quorum, coherences = math.ceil(QUORUM * len(runs)), coherence(model, corpus)
    words, telling = np.array(model.vocabulary, object)[top], _most_telling(mine.counts.numpy(), top)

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
            label=" ".join(words[topic, telling[topic]]),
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
