"""A fit of any family, with some of its topics counted as one."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from torchmep.core.errors import InputError
from torchmep.corpus import Corpus
from torchmep.models.topic.completion import Completion
from torchmep.models.topic.model import Array, TopicModel

_NO_PATHS = "a merged model has no objective of its own; use its `unmerged` fit, and merge afterwards"


class MergedModel(TopicModel):
    """It keeps the fit, so a merged topic's share of any document is exactly the sum of its parts' shares.

    Args:
        unmerged: The fit.
        groups: For each topic here, the fit's topics that it stands for.
    """

    kind = "merged"

    def __init__(self, unmerged: TopicModel, groups: Sequence[Sequence[int]]) -> None:
        super().__init__(unmerged.vocabulary, unmerged.named)
        if sorted(topic for group in groups for topic in group) != list(range(unmerged.topics)):
            raise InputError("each of the fit's topics must be in one group")
        self.unmerged, self.groups = unmerged, [list(group) for group in groups]
        self.notes, self.fitted_to, self.recipe = unmerged.notes, unmerged.fitted_to, unmerged.recipe

    @classmethod
    def of(cls, model: TopicModel, groups: Sequence[Sequence[int]]) -> Self:
        """`groups` are of the model's own topics, which may be merged ones."""
        if isinstance(model, MergedModel):
            twin = cls(
                model.unmerged.copy(),
                [[part for topic in group for part in model.groups[topic]] for group in groups],
            )
        else:
            twin = cls(model.copy(), groups)
        if names := model.given_names:
            twin.given_names = tuple(
                " + ".join(filter(None, (names[topic] for topic in group))) for group in groups
            )
        return twin

    @property
    def backend(self) -> str:
        return self.unmerged.backend

    @backend.setter
    def backend(self, name: str) -> None:
        self.unmerged.backend = name

    @property
    def topics(self) -> int:
        return len(self.groups)

    def summed(self, values: Array) -> Array:
        """(..., the fit's topics) to (..., topics)."""
        return np.stack([values[..., group].sum(-1) for group in self.groups], -1)

    def expected_counts(self) -> Tensor:
        counts = self.unmerged.expected_counts()
        return torch.stack([counts[group].sum(0) for group in self.groups])

    def word_probabilities(self) -> Array:
        shares = self.unmerged.topic_shares()
        return (self.summed(self.unmerged.word_probabilities().T * shares) / self.summed(shares)).T

    def infer(self, corpus: Corpus) -> Array:
        return self.summed(self.unmerged.infer(corpus))

    def own_proportions(self, corpus: Corpus | None) -> Array:
        return self.summed(self.unmerged.own_proportions(corpus))

    def relabelled(self, order: Sequence[int]) -> Self:
        twin = self.copy()
        twin.groups = [self.groups[topic] for topic in order]
        return twin

    def log_predictive(self, task: Completion) -> float:
        return self.unmerged.log_predictive(task)

    def elbo(self, data: Corpus) -> Tensor:
        return self.unmerged.elbo(data)

    def training_elbo(self, corpus: Corpus, tokens: float = 2_000_000) -> float:
        return self.unmerged.training_elbo(corpus, tokens)

    def for_corpus(self, corpus: Corpus) -> Self:
        return self._around(self.unmerged.for_corpus(corpus))

    def on(self, corpus: Corpus) -> Self:
        return self._around(self.unmerged.on(corpus))

    def restricted_to(self, words: list[str]) -> Self:
        return self._around(self.unmerged.restricted_to(words))

    def step(self, data: Corpus) -> None:
        raise InputError(_NO_PATHS)

    def require_same_topics(self, other: Any) -> None:
        raise InputError(_NO_PATHS)

    def record(self) -> dict[str, Any]:
        return {"unmerged": self.unmerged.saved(), "unmerged_kind": self.unmerged.kind, "groups": self.groups}

    def _around(self, fit: TopicModel) -> Self:
        twin = type(self)(fit, self.groups)
        twin.given_names = self.given_names
        return twin
