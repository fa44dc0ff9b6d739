"""A document's topic shares as a linear function of its words, so that no prior shrinks them.

With B the topics, p the word frequencies and W = B / p, the loadings are M = Wᵀ (B Wᵀ)⁻¹. Since B M = I, the mean
loading of a document's tokens is an unbiased estimate of its proportions, however short it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from torchmep.analysis.effects.refits import Refitter
from torchmep.config import SIMILAR
from torchmep.corpus import Corpus
from torchmep.models.topic.model import TopicModel, require_topic_model
from torchmep.models.topic.topics import Topics

Array = NDArray[np.float64]
REFITS = 8
_TOO_MIXED = "The documents mix more topics than the model's alpha expects, which overstates effects."
SHARPENED = f"{_TOO_MIXED} So the estimates use the same topics, refitted with a learned alpha."
_BLURRED = f"{_TOO_MIXED} A learned alpha gives other topics; fit again with model.alpha=auto."
_NEGLIGIBLE = 1e-4  # of the mean topic's tokens, or of the mean word's
_LEAST_SEPARATION = 0.02  # of the mean eigenvalue of B Wᵀ


def word_loadings(topics: Topics) -> tuple[Array, NDArray[np.int64]]:
    """(words, topics), in rows that sum to 1; and the topics that are too much alike to be told apart."""
    counts = topics.counts.double().numpy() * _is_counted(topics.counts.sum(1))[:, None]
    shares, totals = counts.sum(1) / counts.sum(), counts.sum(0)
    roots = np.sqrt(shares)
    # B Wᵀ in a symmetric form, whose eigenvalues lie between 0 and 1.
    scaled = counts / np.maximum(roots, 1e-30)[:, None]
    weights = scaled / np.maximum(totals, 1e-30)
    separations, directions = np.linalg.eigh(weights @ scaled.T / counts.sum())
    # Near-duplicates then divide their tokens by size, and their sum stays unbiased.
    floor = _LEAST_SEPARATION * separations.sum() / np.count_nonzero(shares)
    loadings = weights.T @ (directions / np.maximum(separations, floor) @ directions.T * roots)
    loadings[~_is_counted(topics.counts.sum(0)) | (totals == 0)] = shares
    blur = (directions[:, separations < floor] ** 2).sum(1)
    return loadings, np.flatnonzero((blur > 0.1) & (shares > 0))


def _is_counted(totals: torch.Tensor) -> NDArray[np.bool_]:
    return (totals > _NEGLIGIBLE * totals.mean()).numpy()


@dataclass(frozen=True, kw_only=True)
class Loadings:
    """Those of one model, and of other versions of its topics, in its numbers. A topic that one lacks is NaN."""

    model: TopicModel
    own: Array
    is_known: NDArray[np.bool_]  # for each word
    notes: tuple[str, ...]
    others: dict[str, list[NDArray[np.float32]]] = field(default_factory=dict)  # "refits", "runs" and "paths"

    @classmethod
    def of(cls, model: TopicModel) -> Self:
        require_topic_model(model)
        topics = unmerged(model).as_topics()
        (loadings, alike), merging = word_loadings(topics), _merging(model)
        is_known, blurred = _is_counted(topics.counts.sum(0)), np.flatnonzero(merging[alike].any(0))
        notes = []
        if len(blurred) > 1:
            notes.append(
                f"Topics {', '.join(map(str, blurred))} are too much alike to be told apart, so they divide their "
                "effects by size. Merge them, or fit fewer topics."
            )
        return cls(
            model=model, own=loadings @ merging * is_known[:, None], is_known=is_known, notes=tuple(notes)
        )

    def counts(self, block: Corpus) -> Any:
        return self.model.matched(block).counts

    def tokens(self, block: Corpus) -> Array:
        return self.counts(block) @ self.is_known.astype(float)

    def beside(self, source: str, versions: Sequence[Topics], threshold: float = SIMILAR) -> Self:
        """With those versions too. They have the model's words, and any numbers."""
        return replace(self, others=self.others | {source: self._paired(versions, threshold)})

    def _paired(self, versions: Sequence[Topics], threshold: float) -> list[NDArray[np.float32]]:
        parts, whole, merging = unmerged(self.model).as_topics(), self.model.as_topics(), _merging(self.model)
        is_alive = _is_counted(whole.counts.sum(1))

        def paired(version: Topics) -> NDArray[np.float32]:
            pairs = (np.arange(len(version))[:, None] == parts.paired(version)[1]) @ merging * is_alive
            partners = Topics(torch.from_numpy(pairs.T).float() @ version.counts, version.vocabulary)
            loadings = (word_loadings(version)[0] @ pairs * self.is_known[:, None]).astype(np.float32)
            loadings[:, (whole.similarities(partners).diagonal() < threshold) & is_alive] = np.nan
            return loadings

        return list(map(paired, versions))

    def with_refits(self, corpus: Corpus, cluster: str | None, count: int = REFITS) -> Self:
        """With the topics of half samples. One that drifts far stays in, and widens its interval."""
        if not count:
            return self
        fit, loadings = unmerged(self.model), self
        refitter = Refitter.of(fit, corpus, _is_counted(fit.as_topics().counts.sum(1)))
        # Topics from elsewhere are taken as they are.
        sharper = refitter.sharpened() if fit.recipe and fit.recipe.seed is not None else None
        if sharper and np.isfinite(own := self._paired([sharper.topics], SIMILAR)[0]).all():
            refitter, loadings = sharper, self._moved_to(own.astype(float))
        elif sharper:
            loadings = replace(self, notes=(*self.notes, _BLURRED))
        return loadings.beside("refits", refitter.halves(cluster, count), threshold=-np.inf)

    def _moved_to(self, own: Array) -> Self:
        shift = (own - self.own).astype(np.float32)
        others = {source: [each + shift for each in versions] for source, versions in self.others.items()}
        return replace(self, own=own, others=others, notes=(*self.notes, SHARPENED))


def unmerged(model: TopicModel) -> TopicModel:
    """A merged topic is no single distribution over words, so its parts are estimated and then added."""
    return getattr(model, "unmerged", model)


def _merging(model: TopicModel) -> Array:
    """(the fit's topics, the model's topics)"""
    identity = np.eye(unmerged(model).topics)
    if unmerged(model) is model:
        return identity
    return np.column_stack([identity[:, group].sum(1) for group in getattr(model, "groups", ())])
