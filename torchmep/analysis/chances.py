"""The chances that another seed, and another sample of documents, give each topic."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from torchmep.analysis.consensus import Pool
from torchmep.analysis.evidence import evidence
from torchmep.analysis.generations import FirstGeneration
from torchmep.analysis.relations import Comparison
from torchmep.analysis.samples import Samples
from torchmep.core.threads import thread_map
from torchmep.models.topic.topics import Array, Topics

_SMOOTHING = 0.1
_REGRESSION = 0.2  # fitted to the rates that fresh surveys of real text show


@dataclass(frozen=True)
class Voters:
    """The fits that a survey's chances come from. It keeps them, so that a merged topic can be judged too."""

    independent: Sequence[Topics]
    chains: Sequence[Topics]  # on the documents themselves
    bootstraps: Sequence[Topics]
    make_consensus: bool


@dataclass(frozen=True)
class Chances:
    repeats: Array
    replicates: Array
    evidence: Array
    relations: list[Counter[str]]  # for each topic: what the independent fits did with it
    voters: Voters

    def renumbered(self, order: list[int]) -> Self:
        arrays = {name: getattr(self, name)[order] for name in ("repeats", "replicates", "evidence")}
        return replace(self, relations=[self.relations[topic] for topic in order], **arrays)


def chances_of(
    topics: Topics,
    voters: Sequence[Topics],
    first: FirstGeneration,
    samples: Samples,
    threshold: float,
    is_consensus: bool,
) -> Chances:
    """`voters` are the independent fits that the topics were made from, or chosen among."""

    def found(fits: Sequence[Topics]) -> Array:
        """The share of those fits that have each topic. NaN without any."""
        scores = thread_map(lambda fit: Comparison(topics, fit).paired, fits)
        return np.mean(np.array(scores) >= threshold, axis=0) if fits else np.full(len(topics), np.nan)

    def relations(voter: Topics) -> list[str]:
        comparison = Comparison(topics, voter)
        return [comparison.relation(topic, threshold).name for topic in range(len(topics))]

    if is_consensus:
        # Around the consensus of all, that of a third scatters as widely as a consensus of new chains would.
        pool = first.pool if voters is first.chains else Pool(voters)
        repeats = (pool.found_by_parts(topics) >= threshold).mean(0)
    else:
        repeats = found(voters)
    resampled = replicating(found(first.bootstraps), found(first.chains))
    unseen = [samples.corpus.counts[samples.fold(number)[1]] for number in range(samples.folds)]
    return Chances(
        repeats=_regressed(repeats),
        replicates=_regressed(repeats * resampled),
        evidence=evidence(topics, first.chains[: len(unseen)], unseen, threshold)
        if first.chains
        else resampled,
        relations=list(map(Counter, zip(*thread_map(relations, voters), strict=True))),
        voters=Voters(voters, first.chains, first.bootstraps, is_consensus),
    )


def replicating(in_bootstraps: Array, in_chains: Array) -> Array:
    """A single chain also misses topics for no fault of its sample, as the chains on the documents themselves show."""
    return np.minimum((in_bootstraps + _SMOOTHING) / (in_chains + _SMOOTHING), 1)


def _regressed(chances: Array) -> Array:
    """Among many noisy estimates, the lowest are too low."""
    return chances + _REGRESSION * np.maximum(chances.mean() - chances, 0)
