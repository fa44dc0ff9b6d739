"""The verdict on each topic."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from torchmep.analysis.chances import Chances
from torchmep.analysis.coherence import npmi
from torchmep.analysis.relations import Comparison
from torchmep.config import DUPLICATE, SIMILAR
from torchmep.core.threads import thread_map
from torchmep.corpus import Corpus
from torchmep.models.topic.names import UNSUPPORTED
from torchmep.models.topic.topics import Array, Topics

STABLE, UNSTABLE = 0.9, 0.5  # a topic's chance to repeat; between them it is borderline
CLEAR_EVIDENCE, NO_EVIDENCE = 4.0, 2.0  # likewise, in chance spreads
QUORUM = 0.8  # of the independent fits, that must have a split or merged topic in some form
DEAD = 0.1  # of an equal share of the tokens
TOP_WORDS, KEPT_WITHIN = 10, 20  # a top word is core if every run has it in this many


@dataclass(frozen=True, kw_only=True)
class TopicStability:
    topic: int
    label: str
    share: float
    status: str  # "stable", "borderline", "split", "merged", "unstable", "duplicate", "dead" or "unsupported"
    found_in: int
    similarity: float  # the mean over the runs
    coherence: float
    core_words: tuple[str, ...]
    wavering_words: tuple[str, ...]
    repeats: float  # the chance that a survey with another seed has it
    replicates: float  # the chance that a survey of another sample of the documents has it
    evidence: float  # how far above chance its words go together in unseen documents


def stability(mine: Topics, runs: Sequence[Topics], chances: Chances, corpus: Corpus) -> list[TopicStability]:
    """A row for each of those topics. The runs and the corpus must have their words, in their order."""
    topics, shares, top = range(len(mine)), mine.shares(), mine.top_indices(TOP_WORDS)

    def compared(run: Topics) -> tuple[Array, list[bool], Any]:
        comparison = Comparison(mine, run)
        # The nearest topic, not the partner: a run that merges two topics keeps the words of both.
        nearest = run.top_indices(KEPT_WITHIN)[comparison.similarities.argmax(1)]
        is_kept = (top[:, :, None] == nearest[:, None, :]).any(2)
        return (
            comparison.paired,
            [comparison.relation(topic, SIMILAR).name == "same" for topic in topics],
            is_kept,
        )

    scores, is_found, is_kept = map(np.array, zip(*thread_map(compared, runs), strict=True))
    ranks = np.argsort(np.argsort(shares))
    is_duplicate: Any = ((mine.similarities(mine) >= DUPLICATE) & (ranks > ranks[:, None])).any(1)
    words: Any = np.array(mine.vocabulary, object)[top]
    is_core: Any = is_kept.all(0)
    labels, coherences = mine.labels(), npmi(mine, corpus)
    return [
        TopicStability(
            topic=topic,
            label=labels[topic],
            share=float(shares[topic]),
            status="unsupported"
            if labels[topic].endswith(UNSUPPORTED)
            else "dead"
            if shares[topic] < DEAD / len(mine) and not chances.evidence[topic] >= CLEAR_EVIDENCE
            else "duplicate"
            if is_duplicate[topic]
            else _status(chances, topic),
            found_in=int(is_found[:, topic].sum()),
            similarity=float(scores[:, topic].mean()),
            coherence=float(coherences[topic]),
            core_words=tuple(words[topic, is_core[topic]]),
            wavering_words=tuple(words[topic, ~is_core[topic]]),
            repeats=round(float(chances.repeats[topic]), 3),
            replicates=round(float(chances.replicates[topic]), 3),
            evidence=round(float(chances.evidence[topic]), 1),
        )
        for topic in topics
    ]


def _status(chances: Chances, topic: int) -> str:
    """Evidence that could not be gathered is NaN, and counts against no topic."""
    repeats, evidence, fates = chances.repeats[topic], chances.evidence[topic], chances.relations[topic]
    if evidence < NO_EVIDENCE:
        return "unstable"
    if repeats >= STABLE:
        return "borderline" if evidence < CLEAR_EVIDENCE else "stable"
    if fates["same"] < QUORUM * fates.total() <= fates.total() - fates["unmatched"]:
        return "split" if fates["split"] > fates["merged"] else "merged"
    return "borderline" if repeats >= UNSTABLE else "unstable"
