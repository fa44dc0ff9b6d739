"""Keywords as a prior: a named topic's η is larger on its own keywords. So named topics are not exchangeable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from torchmep.backends.protocol import Boosts
from torchmep.core.errors import InputError
from torchmep.corpus import Corpus
from torchmep.corpus.text.matching import words_spelled


@dataclass(frozen=True)
class NamedTopic:
    name: str
    boosts: dict[str, float]  # for each keyword that the corpus has, in tokens
    missing: list[str] = field(default_factory=list)  # as they were typed


@dataclass(frozen=True)
class Keywords:
    topics: tuple[NamedTopic | None, ...]  # None is a free topic

    @classmethod
    def of(cls, asked: Mapping[str, Sequence[str]], corpus: Corpus, topics: int) -> Self:
        """Named topics come first. A keyword is boosted in proportion to how often it occurs."""
        if len(asked) > topics:
            raise InputError(f"the keywords name {len(asked)} topics; raise model.topics from {topics}")
        occurrences = sum(np.ravel(block.counts.sum(axis=0, dtype=np.float64)) for block in corpus.blocks())
        named = []
        for name, words in asked.items():
            columns = words_spelled(words, corpus.vocabulary).tolist()
            found = {word: column for word, column in zip(words, columns, strict=True) if column >= 0}
            found = {word: column for word, column in found.items() if occurrences[column] > 0}
            boosts = {corpus.vocabulary[column]: float(occurrences[column]) for column in found.values()}
            named.append(NamedTopic(name, boosts, [word for word in words if word not in found]))
        return cls((*named, *[None] * (topics - len(named))))

    @classmethod
    def from_record(cls, record: Sequence[dict[str, Any] | None]) -> Self:
        return cls(tuple(topic and NamedTopic(**topic) for topic in record))  # type: ignore[misc]

    def record(self) -> list[dict[str, Any] | None]:
        return [None if topic is None else dict(vars(topic)) for topic in self.topics]

    def named(self) -> dict[int, NamedTopic]:
        return {number: topic for number, topic in enumerate(self.topics) if topic}

    def anchors(self) -> tuple[str, ...]:
        """What identifies each topic among fits: its name, or "" where only its words can."""
        return tuple(topic.name if topic and topic.boosts else "" for topic in self.topics)

    def relabelled(self, order: Sequence[int]) -> Self:
        return type(self)(tuple(self.topics[topic] for topic in order))

    def located(self, vocabulary: Sequence[str]) -> Boosts:
        column = {word: place for place, word in enumerate(vocabulary)}
        cells = [
            (number, column[word], amount)
            for number, topic in self.named().items()
            for word, amount in topic.boosts.items()
            if word in column
        ]
        topics, words, amounts = torch.tensor(cells, dtype=torch.float64).view(-1, 3).T.contiguous()
        return Boosts(topics.long(), words.long(), amounts)

    def averaged(self, others: Sequence[Self]) -> Self:
        """One prior for fits that have these keywords on these topics, but were made on other documents."""

        def mean(number: int, topic: NamedTopic) -> NamedTopic:
            boosts = [keywords.named()[number].boosts for keywords in (self, *others)]
            words = dict.fromkeys(word for each in boosts for word in each)
            return replace(
                topic, boosts={word: float(np.mean([each.get(word, 0) for each in boosts])) for word in words}
            )

        return type(self)(tuple(topic and mean(number, topic) for number, topic in enumerate(self.topics)))


def anchoring_order(by_word: Tensor, boosts: Boosts) -> NDArray[np.int64]:
    """The order of the (words, topics) counts' topics that the prior likes best. Free ones move only if they must."""
    topics, named = by_word.shape[1], np.unique(boosts.topics.numpy())
    probabilities = (by_word[boosts.words].cpu().double().clamp(min=0) + 0.5) / (
        by_word.sum(0).cpu() + 0.5 * len(by_word)
    )
    gains = torch.zeros(topics, topics, dtype=torch.float64).index_add_(
        0, boosts.topics, boosts.amounts[:, None] * probabilities.log()
    )
    order, chosen = np.arange(topics), linear_sum_assignment(gains[named], maximize=True)[1]
    order[np.setdiff1d(chosen, named)] = np.setdiff1d(named, chosen)
    order[named] = chosen
    return order


def share_keywords(models: Sequence[Any]) -> list[str]:
    """Give aligned models one set of boosts, in place. Returns a note if that changed any."""
    first, *others = (model.keywords for model in models)
    if all(other == first for other in others):
        return []
    if (
        len(
            {
                keywords and tuple(topic and topic.name for topic in keywords.topics)
                for keywords in (first, *others)
            }
        )
        > 1
    ):
        raise InputError(
            "the models have different named topics, and so different priors; fit both with one set of keywords"
        )
    shared = first.averaged(others)
    for model in models:
        model.set_keywords(shared)
    return ["The models give their keywords different weights, so the means are used."]
