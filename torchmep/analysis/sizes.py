"""How many topics? As many as replicate: a few chains, each on its own sample of documents, grow from size to size."""

from dataclasses import dataclass, replace

import numpy as np

from torchmep.analysis.coherence import npmi
from torchmep.analysis.consensus import Pool
from torchmep.analysis.ensemble import Chain, Ensemble
from torchmep.analysis.evidence import evidence
from torchmep.analysis.heldout import heldout_task
from torchmep.analysis.relations import Comparison
from torchmep.analysis.samples import Samples
from torchmep.config import SIMILAR
from torchmep.core.errors import InputError
from torchmep.trainers.learner import Start

_SIZES = 2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 135, 200
_CHAINS, _QUORUM = 5, 4
_LEAST_EVIDENCE = 8  # the chains' unseen documents overlap, so this is about 4 chance spreads
_DOCUMENTS_A_TOPIC = 5
# A size is worth going on from if this share of its added topics replicate, or perplexity falls by this share.
_NEW_TOPICS, _LOWER_PERPLEXITY, _PATIENCE = 0.2, 0.04, 2
_LOWER_A_TOPIC = 0.002  # or by this for each: where topics are many and even, none replicates at small sizes
_MOST_UNSEEN = 1000


@dataclass(frozen=True)
class Size:
    topics: int
    perplexity: float  # on the documents that each chain left out
    coherence: float
    replicating: int  # distinct topics that nearly all the chains found
    labels: list[str]
    shares: list[float]
    replicates: list[bool]
    parents: list[int]  # for each topic, the most similar one of the size before


@dataclass(frozen=True)
class SizeChoice:
    topics: int
    sizes: list[Size]

    def finding(self) -> str:
        best, last = max(self.sizes, key=lambda size: size.replicating), self.sizes[-1]
        if best.replicating < 2:
            return f"At no size up to {last.topics} do two topics replicate in other samples, so K = {self.topics}."
        more = " It was still growing at the largest size tried." * (
            best is last and last.replicating > self.sizes[-2].replicating
        )
        return (
            f"K = {self.topics} is the largest number of topics that replicate in other samples of the documents; "
            f"sizes up to {last.topics} were tried.{more}"
        )

    def __str__(self) -> str:
        rows = (
            f"{size.topics:7} {size.perplexity:11,.1f} {size.coherence:10.3f} {size.replicating:12}"
            for size in self.sizes
        )
        return "\n".join([" topics  perplexity  coherence  replicating", *rows, self.finding()])


def choose_size(ensemble: Ensemble, samples: Samples) -> SizeChoice:
    corpus, parts = samples.corpus, [samples.bootstrap() for _ in range(_CHAINS)]
    unseen = [corpus.take(samples.rows[~np.isin(samples.rows, rows)][:_MOST_UNSEEN]) for rows in parts]
    if len(samples.rows) < 3 * _DOCUMENTS_A_TOPIC:
        raise InputError(
            f"{len(samples.rows)} different documents are too few to choose by; give model.topics a number"
        )
    chains, sizes, idle, before = [Chain(rows) for rows in parts], list[Size](), 0, None
    fewest = max(2, len(ensemble.recipe.settings.get("keywords", ())))
    for topics in [
        fewest,
        *(size for size in _SIZES if fewest < size <= len(samples.rows) / _DOCUMENTS_A_TOPIC),
    ]:
        fits = ensemble.fits(
            f"size {topics}", corpus, [replace(chain, settings={"topics": topics}) for chain in chains]
        )
        found = [fit.as_topics() for fit in fits]
        consensus = Pool(found).consensus()
        votes = sum(Comparison(consensus, each).similarities.max(1) >= SIMILAR for each in found)
        is_real = evidence(consensus, found, [part.counts for part in unseen], SIMILAR) >= _LEAST_EVIDENCE
        is_real &= votes >= _QUORUM
        replicates = (is_real & (consensus.standing_for(SIMILAR, is_real) == np.arange(topics))).tolist()
        scores = [
            task.perplexity(fit)
            for fit, part in zip(fits, unseen, strict=True)
            if (task := heldout_task(fit, part))
        ]
        size = Size(
            topics=topics,
            perplexity=float(np.mean(scores or np.nan)),
            coherence=float(npmi(consensus, corpus).mean()),
            replicating=sum(replicates),
            labels=consensus.labels(),
            shares=consensus.shares().tolist(),
            replicates=replicates,
            parents=[] if before is None else consensus.similarities(before).argmax(1).tolist(),
        )
        idle = 0 if not sizes or _is_progress(size, sizes) else idle + 1
        sizes.append(size)
        if idle == _PATIENCE:
            break
        before = consensus
        if ensemble.sweeps:
            chains = [replace(chain, start=Start(own)) for chain, own in zip(chains, found, strict=True)]
    return SizeChoice(max(fewest, *(size.replicating for size in sizes)), sizes)


def _is_progress(size: Size, earlier: list[Size]) -> bool:
    gained, added = (
        size.replicating - max(each.replicating for each in earlier),
        size.topics - earlier[-1].topics,
    )
    lower = min(_LOWER_PERPLEXITY, _LOWER_A_TOPIC * added)
    return gained >= _NEW_TOPICS * added or size.perplexity < (1 - lower) * earlier[-1].perplexity
