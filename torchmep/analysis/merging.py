"""A survey's verdicts and paths after some of its topics are merged."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest

import numpy as np
import torch

from torchmep.analysis.chances import Chances, replicating
from torchmep.analysis.changes import Changes
from torchmep.analysis.consensus import Pool
from torchmep.analysis.stability import TopicStability, stability
from torchmep.config import SIMILAR
from torchmep.corpus import Corpus
from torchmep.models.topic.merged import MergedModel
from torchmep.models.topic.topics import Array, Topics

Groups = Sequence[Sequence[int]]


def regrouped(other: Topics, fit: Topics, groups: Groups) -> Topics:
    """The other's counterpart of each group of the fit's topics, which it may have as one topic or as several."""
    similarities = fit.similarities(other)
    nearest, is_related = similarities.argmax(0), similarities.max(0) > SIMILAR / 3
    rows = []
    for group in groups:
        is_part = np.isin(nearest, group) & is_related
        is_part[similarities[list(group)].max(0).argmax()] = True
        rows.append(other.counts[is_part].sum(0))
    return Topics(torch.stack(rows), other.vocabulary, other.named)


def merged_verdicts(
    model: MergedModel,
    merges: Groups,
    rows: Sequence[TopicStability],
    chances: Chances,
    runs: Sequence[Topics],
    corpus: Corpus,
) -> tuple[list[TopicStability], Chances]:
    """`merges` are the groups of `rows` that made the model. A topic that was left alone keeps its verdict."""
    fit, mine, voters = model.unmerged.as_topics(), model.as_topics(), chances.voters

    def found(fits: Sequence[Topics]) -> Array:
        scores = [mine.similarities(regrouped(other, fit, model.groups)).diagonal() for other in fits]
        return np.mean(np.array(scores) >= SIMILAR, axis=0) if scores else np.full(len(mine), np.nan)

    repeats = found(Pool(voters.independent).of_parts() if voters.make_consensus else voters.independent)
    replicates = repeats * replicating(found(voters.bootstraps), found(voters.chains))
    firsts, is_new = [group[0] for group in merges], np.array([len(group) > 1 for group in merges])
    kept, shares = chances.renumbered(firsts), np.array([row.share for row in rows]) + 1e-30
    evidence = [np.average(chances.evidence[list(group)], weights=shares[list(group)]) for group in merges]
    alone = np.rint(found(voters.independent) * len(voters.independent)).astype(int).tolist()
    merged = replace(
        kept,
        repeats=np.where(is_new, repeats, kept.repeats),
        replicates=np.where(is_new, replicates, kept.replicates),
        evidence=np.array(evidence),
        relations=[
            Counter(same=same, unmatched=len(voters.independent) - same) if new else old
            for new, same, old in zip(is_new, alone, kept.relations, strict=True)
        ],
    )
    judged = stability(mine, [regrouped(run, fit, model.groups) for run in runs], merged, corpus)
    return [
        row if new else replace(rows[first], topic=row.topic)
        for row, new, first in zip(judged, is_new, firsts, strict=True)
    ], merged


def merged_changes(changes: Changes, groups: Groups) -> Changes:
    """Trades within a merged topic are none any more."""
    number = {topic: place for place, group in enumerate(groups) for topic in group}

    def in_turn(lists: list[list[str]]) -> list[str]:
        return list(dict.fromkeys(filter(None, chain(*zip_longest(*lists)))))[: len(lists[0])]

    return replace(
        changes,
        top_words=[
            [in_turn([frame[topic] for topic in group]) for group in groups] for frame in changes.top_words
        ],
        shares=np.stack([changes.shares[:, list(group)].sum(1) for group in groups], 1),
        trades=[
            replace(trade, source=number[trade.source], target=number[trade.target])
            for trade in changes.trades
            if number[trade.source] != number[trade.target]
        ],
    )
