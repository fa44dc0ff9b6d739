"""Keywords as a prior: a named topic's η is larger on its own keywords. So named topics are not exchangeable."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from torchmep.backends.protocol import Boosts
from torchmep.core.errors import InputError
from torchmep.corpus import Corpus
from torchmep.corpus.text.lookup import entries_for
from torchmep.models.topic.keyword_files import keywords_in
from torchmep.models.topic.keyword_prior import boosts_of
from torchmep.models.topic.names import UNSUPPORTED

_EVIDENCE, _AGREEMENT, _LIKENESS = 3.0, 0.12, 0.3  # the least of each, for a name to be earned


class Support(NamedTuple):
    evidence: float  # that different keywords' documents resemble each other, in chance spreads
    agreement: float  # the mean correlation between the other words of two keywords' documents
    likeness: float  # the correlation between those words and the topic


@dataclass(frozen=True, kw_only=True)
class NamedTopic:
    """Two are equal if they give the same prior."""

    name: str
    boosts: dict[str, float]  # what each word adds to η, in tokens
    words: list[str] = field(compare=False)  # the keywords, as the corpus spells them
    missing: list[str] = field(compare=False)  # the others, as they were typed
    support: Support | None = field(default=None, compare=False)

    def objection(self) -> str:
        """Why the name is not earned, or "" if it is."""
        if not self.words:
            return "the corpus has none of its keywords"
        if self.support is None:
            return ""
        if self.support.evidence < _EVIDENCE or self.support.agreement < _AGREEMENT:
            return "the documents with its keywords have too little in common"
        return "the fit made it a topic about something else" * (self.support.likeness < _LIKENESS)


@dataclass(frozen=True)
class Keywords:
    topics: tuple[NamedTopic | None, ...]  # None is a free topic

    @classmethod
    def of(cls, asked: Any, corpus: Corpus, topics: int) -> Self:
        """Named topics come first."""
        asked, sample = keywords_in(asked), corpus.resident()
        if len(asked) > topics:
            raise InputError(f"the keywords name {len(asked)} topics; raise model.topics from {topics}")
        counts, scale = sample.counts.astype(np.float64), corpus.tokens / sample.tokens
        occurs, named = np.bincount(counts.indices, counts.data, counts.shape[1]) + corpus.is_store > 0, []
        for name, typed in asked.items():
            places = zip(typed, _columns(typed, corpus.vocabulary), strict=True)
            found = {word: [at for at in own if occurs[at]] for word, own in places}
            columns = list(dict.fromkeys(at for own in found.values() for at in own))
            boosts = scale * boosts_of(counts, columns, topics, has_rivals=len(asked) < topics)
            named.append(
                NamedTopic(
                    name=name,
                    boosts={corpus.vocabulary[at]: float(boosts[at]) for at in np.flatnonzero(boosts)},
                    words=[corpus.vocabulary[at] for at in columns],
                    missing=[word for word in typed if not found[word]],
                )
            )
        return cls((*named, *[None] * (topics - len(named))))

    @classmethod
    def from_record(cls, record: Sequence[dict[str, Any] | None]) -> Self:
        def named(fields: dict[str, Any]) -> NamedTopic:
            return replace(NamedTopic(**fields), support=fields["support"] and Support(*fields["support"]))

        return cls(tuple(None if fields is None else named(fields) for fields in record))

    def record(self) -> list[dict[str, Any] | None]:
        return [None if topic is None else dict(vars(topic)) for topic in self.topics]

    def earned_names(self) -> tuple[str, ...]:
        return tuple(
            topic.name + UNSUPPORTED * bool(topic.objection()) if topic else "" for topic in self.topics
        )

    def remarks(self) -> list[str]:
        """What the corpus lacks, and what it does not bear out."""
        topics = self.named().values()
        lacking = "; ".join(f"{', '.join(topic.missing)} ({topic.name})" for topic in topics if topic.missing)
        return [
            f"Keywords that the corpus lacks, or drops as stop words or as too rare or common: {lacking}."
        ] * bool(lacking) + [
            f"The corpus does not support the name “{topic.name}”: {topic.objection()}. "
            "Its topic takes text from the others, so remove it and fit again."
            for topic in topics
            if topic.objection()
        ]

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


def _columns(words: list[str], vocabulary: list[str]) -> list[list[int]]:
    """Where each keyword is. One that ends in * stands for every word that begins so."""
    return [
        [at for at, known in enumerate(vocabulary) if known.lower().startswith(word[:-1].lower())]
        if word.endswith("*") and len(word) > 1
        else [vocabulary.index(entry)]
        if entry
        else []
        for word, entry in zip(words, entries_for(words, vocabulary), strict=True)
    ]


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
    names = {each and tuple(topic and topic.name for topic in each.topics) for each in (first, *others)}
    if len(names) > 1:
        raise InputError(
            "the models have different named topics, and so different priors; fit both with one set of keywords"
        )
    shared = first.averaged(others)
    for model in models:
        model.set_keywords(shared)
    return ["The models give their keywords different weights, so the means are used."]
