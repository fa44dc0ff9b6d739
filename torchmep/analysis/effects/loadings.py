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

from torchmep.analysis.effects.documents import Documents
from torchmep.config import SIMILAR, SVIConfig
from torchmep.core.threads import thread_map
from torchmep.corpus import Corpus
from torchmep.models.config import Recipe
from torchmep.models.registry import DEFAULT_FAMILY, model_class
from torchmep.models.topic.config import PRIORS, ModelConfig
from torchmep.models.topic.model import TopicModel, require_topic_model
from torchmep.models.topic.topics import Topics
from torchmep.trainers.fitting import fit_recipe
from torchmep.trainers.learner import Start

Array = NDArray[np.float64]
REFITS = 8
_REFIT_SWEEPS, _REFIT_TOKENS = 24, 2_000_000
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
        if not versions:
            return self
        parts, whole, merging = unmerged(self.model).as_topics(), self.model.as_topics(), _merging(self.model)

        def paired(version: Topics) -> NDArray[np.float32]:
            pairs = (np.arange(len(version))[:, None] == parts.paired(version)[1]) @ merging
            partners = Topics(torch.from_numpy(pairs.T).float() @ version.counts, version.vocabulary)
            loadings = (word_loadings(version)[0] @ pairs * self.is_known[:, None]).astype(np.float32)
            loadings[:, whole.similarities(partners).diagonal() < threshold] = np.nan
            return loadings

        return replace(self, others=self.others | {source: list(map(paired, versions))})

    def with_refits(self, corpus: Corpus, cluster: str | None, count: int = REFITS) -> Self:
        """Short fits from these topics, each to a random half of the clusters.

        Halves scatter about as widely as new samples of the full size would. Every family is refitted as LDA, which
        needs only topics to start from. A topic that drifts away stays in, and widens its interval.
        """
        if not count:
            return self
        model = unmerged(self.model)
        sample = corpus.resident(_REFIT_TOKENS)
        sample = model.matched(sample.sample(max(int(len(sample) * _REFIT_TOKENS / sample.tokens), 100)))
        documents, topics = Documents.of(sample, (), cluster), model.as_topics()
        filled = np.flatnonzero(documents.lengths)
        units = filled if documents.clusters is None else documents.clusters[filled]
        distinct, is_alive = np.unique(units), _is_counted(topics.counts.sum(1))
        settings: dict[str, Any] = {"topics": int(is_alive.sum())}
        if isinstance(getattr(model, "config", None), ModelConfig):
            priors = {name: np.asarray(getattr(model, name)) for name in PRIORS}
            settings |= {
                name: (prior[is_alive] if prior.ndim else prior).tolist() for name, prior in priors.items()
            }
        start = Start(Topics(topics.counts[is_alive], topics.vocabulary, topics.named))

        def refit(seed: int) -> Topics:
            half = np.random.default_rng(seed).permutation(distinct)[: (len(distinct) + 1) // 2]
            recipe = Recipe(DEFAULT_FAMILY, settings, seed, SVIConfig(sweeps=_REFIT_SWEEPS))
            part = sample.take(filled[np.isin(units, half)])
            return fit_recipe(model_class(DEFAULT_FAMILY), recipe, part, start=start).as_topics()

        return self.beside("refits", thread_map(refit, range(count)), threshold=-np.inf)


def unmerged(model: TopicModel) -> TopicModel:
    """A merged topic is no single distribution over words, so its parts are estimated and then added."""
    return getattr(model, "unmerged", model)


def _merging(model: TopicModel) -> Array:
    """(the fit's topics, the model's topics)"""
    identity = np.eye(unmerged(model).topics)
    if unmerged(model) is model:
        return identity
    return np.column_stack([identity[:, group].sum(1) for group in getattr(model, "groups", ())])
