"""How a model's topics would have come out otherwise.

Every family is refitted as LDA, which needs only topics to start from, and so serves for imported models too.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from torchmep.analysis.effects.documents import Documents
from torchmep.config import SVIConfig
from torchmep.core.threads import thread_map
from torchmep.corpus import Corpus
from torchmep.models.config import Recipe
from torchmep.models.registry import DEFAULT_FAMILY, model_class
from torchmep.models.topic.config import AUTO, PRIORS, ModelConfig
from torchmep.models.topic.model import TopicModel
from torchmep.models.topic.topics import Topics
from torchmep.trainers.fitting import fit_recipe
from torchmep.trainers.learner import Start

_SWEEPS, _MOST_TOKENS, _FEWEST_DOCUMENTS = 24, 2_000_000, 100
_SHORT, _MOST_BLUR = 100, 0.03  # tokens a document, and a fraction of an effect


@dataclass(frozen=True)
class Refitter:
    sample: Corpus  # in memory, and over the topics' words
    topics: Topics
    priors: dict[str, Any]  # none, for a family that has other kinds

    @classmethod
    def of(cls, model: TopicModel, corpus: Corpus, is_alive: NDArray[np.bool_]) -> Self:
        sample, topics, priors = corpus.resident(_MOST_TOKENS), model.as_topics(), {}
        if sample.tokens > _MOST_TOKENS:
            sample = sample.sample(max(int(len(sample) * _MOST_TOKENS / sample.tokens), _FEWEST_DOCUMENTS))
        if isinstance(getattr(model, "config", None), ModelConfig):
            given = {name: np.asarray(getattr(model, name)) for name in PRIORS}
            priors = {
                name: (prior[is_alive] if prior.ndim else prior).tolist() for name, prior in given.items()
            }
        return cls(
            model.matched(sample),
            Topics(topics.counts[is_alive.tolist()], topics.vocabulary, topics.named),
            priors,
        )

    def halves(self, cluster: str | None, count: int) -> list[Topics]:
        """Short fits to random halves of the clusters, which scatter as widely as new samples of the full size."""
        documents = Documents.of(self.sample, (), cluster)
        filled = np.flatnonzero(documents.lengths)
        units = filled if documents.clusters is None else documents.clusters[filled]
        distinct = np.unique(units)

        def refit(seed: int) -> Topics:
            half = np.random.default_rng(seed).permutation(distinct)[: (len(distinct) + 1) // 2]
            return self._fit(self.sample.take(filled[np.isin(units, half)]), seed, _SWEEPS).as_topics()

        return thread_map(refit, range(count))

    def sharpened(self) -> Self | None:
        """The topics under a learned α, if their own is so small that it overstates effects.

        A fit that expects purer documents than there are moves the mixing into its topics. On planted corpora,
        effects then come out too large by about the missing Σα over a document's length.
        """
        length, alpha = self.sample.tokens / len(self.sample), self.priors.get("alpha")
        if not isinstance(alpha, float) or length > _SHORT:  # an α for each topic has mostly been learned
            return None
        fit = replace(self, priors=self.priors | {"alpha": AUTO})._fit(self.sample, 0, None)
        if np.sum(fit.alpha - alpha) / length <= _MOST_BLUR:
            return None
        return replace(self, topics=fit.as_topics(), priors=self.priors | {"alpha": fit.alpha.tolist()})

    def _fit(self, corpus: Corpus, seed: int, sweeps: int | None) -> Any:
        recipe = Recipe(
            DEFAULT_FAMILY, self.priors | {"topics": len(self.topics)}, seed, SVIConfig(sweeps=sweeps)
        )
        return fit_recipe(model_class(DEFAULT_FAMILY), recipe, corpus, start=Start(self.topics))
