"""What every topic model can do, written once on top of four methods."""

import functools
import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchmep.core.errors import InputError
from torchmep.core.limits import require_memory
from torchmep.core.scratch import in_pieces
from torchmep.corpus import Corpus
from torchmep.corpus.matrix import distinct_words
from torchmep.corpus.word_rules import in_a_row, recorded_rules
from torchmep.models.protocol import Model, Pairing, require_model
from torchmep.models.topic.completion import Completion
from torchmep.models.topic.corpora import over_words, require_corpus
from torchmep.models.topic.keywords import Keywords
from torchmep.models.topic.names import groups_after, with_names
from torchmep.models.topic.pairing import pair
from torchmep.models.topic.topics import Topics, on_shared_words, partners_by

Array = NDArray[np.float64]
_TOPICS_DESCRIBED = 10


def _carrying_names(relabelled: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(relabelled)
    def wrapped(model: "TopicModel", order: Sequence[int]) -> Any:
        twin = relabelled(model, order)
        if model.given_names:
            twin.given_names = tuple(model.given_names[topic] for topic in order)
        return twin

    return wrapped


class TopicModel(Model):
    """A `Model` of a corpus that has topics. Surveys, reports, `transform` and `compare` take any of them.

    Besides `elbo` and `step`, a subclass gives `expected_counts`, `word_probabilities`, `infer` and `relabelled`.

    Args:
        vocabulary: A word for each column of the topics.
        named: False where the words are only column numbers, and so cannot be matched by spelling.

    Example:
        >>> isinstance(torchmep.fit(corpus, 3), torchmep.TopicModel)
        True
    """

    unit = "token"
    reads = "corpus"
    title: ClassVar[str] = "a topic model"  # for a Methods paragraph
    references: ClassVar[tuple[str, ...]] = ()  # the works that the title cites
    shared_attributes: ClassVar[tuple[str, ...]] = ("vocabulary", "notes", "given_names")
    given_names: tuple[str, ...] = ()  # as in `Topics`
    keywords: Keywords | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        """So that no family has to know of names, and none can leave one on the wrong topic."""
        super().__init_subclass__(**options)
        if "relabelled" in vars(cls):
            cls.relabelled = _carrying_names(cls.relabelled)  # type: ignore[method-assign]

    def __init__(self, vocabulary: Iterable[str], named: bool = True) -> None:
        super().__init__()
        self.vocabulary = vocabulary if isinstance(vocabulary, list) else distinct_words(vocabulary)
        self.named = named
        self.notes: tuple[str, ...] = ()  # what an import had to assume
        self.fitted_to: str | None = None  # the fingerprint of the corpus

    @abstractmethod
    def expected_counts(self) -> Tensor:
        """(topics, words): how many tokens of each word each topic explains, without any prior."""

    @abstractmethod
    def word_probabilities(self) -> Array:
        """(topics, words): the mean of each topic."""

    @abstractmethod
    def infer(self, corpus: Corpus) -> Array:
        """(documents, topics): the proportions of documents that are in memory and over this model's words."""

    @abstractmethod
    def relabelled(self, order: Sequence[int]) -> Self:
        """A copy in which topic `order[k]` has become topic k."""

    # What a family may refine.

    def for_corpus(self, corpus: Corpus) -> Self:
        """A copy with the same topics, and whatever it keeps for each document inferred for those."""
        return self.copy()

    def restricted_to(self, words: list[str]) -> Self:
        """The topics over some of the words, in that order. This model if nothing changes."""
        if words != self.vocabulary:
            raise InputError(
                f"models of the class {type(self).__name__} need one vocabulary; fit them to one corpus"
            )
        return self

    def share_priors(self, models: Sequence[Self]) -> list[str]:
        """Put these copies under one objective, in place. Returns notes on what that took."""
        return []

    def having_seen(self, corpus: Corpus) -> Self | None:
        """A copy that has also learned from those documents. None if that takes a new fit."""
        return None

    def log_predictive(self, task: Completion) -> float:
        """Of the scored tokens, given the seen ones. By default a document is a mixture of the topics."""
        return task.log_likelihood(self.infer(task.seen), np.ascontiguousarray(self.word_probabilities().T))

    def own_proportions(self, corpus: Corpus | None) -> Array:
        """The proportions of the documents that the model is on."""
        require_corpus(corpus)
        assert corpus is not None
        return self.transform(corpus)

    def was_fitted_to(self, corpus: Corpus) -> bool:
        """Whether the fit saw exactly these documents."""
        return self.fitted_to == (corpus if corpus.is_store else self.matched(corpus)).fingerprint

    def training_elbo(self, corpus: Corpus, tokens: float = 2_000_000) -> float:
        """The ELBO. For a store it is taken on about `tokens`, whose part is scaled up."""
        sample = corpus.resident(tokens)
        if not corpus.is_store:
            return self.on(sample).value(sample)
        topics_part, whole = (self.for_corpus(part).value(part) for part in (sample.take([]), sample))
        return topics_part + (whole - topics_part) * corpus.tokens / max(sample.tokens, 1)

    def on(self, corpus: Corpus) -> Self:
        """This model if `elbo` takes that corpus as it is, and otherwise `for_corpus`."""
        return self

    @property
    def topics(self) -> int:
        return len(self.expected_counts())

    # What they all get.

    def as_topics(self) -> Topics:
        counts, anchors = (
            self.expected_counts().detach().cpu().float(),
            self.keywords and self.keywords.anchors(),
        )
        return Topics(counts, self.vocabulary, self.named, self.given_names, anchors or ())

    @property
    def names(self) -> list[str]:
        """One for each topic: the name that it was given, or else three of its words."""
        return self.as_topics().labels()

    def renamed(self, names: Mapping[int | str, str]) -> Self:
        """A copy whose topics have those names, in every table and report and in its saved file.

        Args:
            names: A new name for each topic, which is given by its number or its name. "" takes a name away.

        Example:
            >>> model.renamed({1: "war"}).names[1]
            'war'
        """
        twin = self.copy()
        twin.given_names = with_names(self.given_names, self.names, names)
        return twin

    def merged(self, *groups: Iterable[int | str]) -> "TopicModel":
        """A model in which each group of topics counts as one, whose share is the sum of theirs.

        Nothing is fitted again. A merged topic takes the place of its first part, and later topics move up.

        Args:
            groups: Lists of topics, by their numbers or names.

        Example:
            >>> model.merged([0, 2]).topics == model.topics - 1
            True
        """
        return resolve_name("torchmep.models.topic.merged:MergedModel").of(
            self, groups_after(groups, self.names)
        )

    def topic_shares(self) -> Array:
        """The share of the tokens that each topic explains."""
        return self.as_topics().shares()

    def top_words(
        self, count: int = 10, by: str = "frequency", weight: float | None = None
    ) -> list[list[str]]:
        """The words that describe each topic, best first.

        Args:
            count: How many for each topic.
            by: "frequency" gives the likeliest. "frex" and "relevance" favour words that other topics lack.
            weight: On frequency, from 0 to 1. By default it is 0.5 for FREX and 0.6 for relevance.

        Example:
            >>> len(model.top_words(3)[0])
            3
        """
        return self.as_topics().top_words(count, by, weight)

    def transform(self, corpus: Corpus) -> Array:
        """(documents, topics): mean topic proportions, in rows that sum to 1.

        Args:
            corpus: Any documents. Words that the model does not know are left out.

        Example:
            >>> model.transform(corpus).shape == (len(corpus), model.topics)
            True
        """
        require_corpus(corpus)
        require_memory(
            self.topics * (24 * len(self.vocabulary) + (16 if corpus.is_store else 24) * len(corpus)),
            f"the proportions of {self.topics:,} topics in {len(corpus):,} documents",
            "transform the documents in parts, or a store with torchmep transform",
        )
        parts = [self.infer(self.matched(block)) for block in corpus.blocks()]
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty((0, self.topics)), *parts])

    def perplexity(self, corpus: Corpus) -> float:
        """Infer proportions from half of each document's tokens, and score the rest. Lower is better.

        Args:
            corpus: Documents that the fit has not seen, for a fair score.

        Example:
            >>> model.perplexity(heldout) < len(model.vocabulary)
            True
        """
        require_corpus(corpus)
        log_likelihood = tokens = 0.0
        for block in corpus.blocks():
            if task := Completion.of(self.matched(block), self.vocabulary):
                log_likelihood += self.log_predictive(task)
                tokens += task.tokens
        if not tokens:
            raise InputError("perplexity needs a document with at least two tokens that the model knows")
        return math.exp(-log_likelihood / tokens)

    def to_pyldavis(self, corpus: Corpus) -> dict[str, Any]:
        """The arguments of `pyLDAvis.prepare`. It counts from 1, so it shows topic k as k + 1.

        Args:
            corpus: The documents that size the circles.

        Example:
            >>> pyLDAvis.prepare(**model.to_pyldavis(corpus))  # doctest: +SKIP
        """
        counts = self.matched(corpus).counts
        return {
            "topic_term_dists": self.word_probabilities(),
            "doc_topic_dists": self.transform(corpus),
            "doc_lengths": np.asarray(counts.sum(axis=1)).ravel(),
            "vocab": self.vocabulary,
            "term_frequency": np.asarray(counts.sum(axis=0)).ravel(),
            "sort_topics": False,
        }

    def matched(self, corpus: Corpus) -> Corpus:
        """The corpus over this model's words: by spelling, or by column where either has no spellings."""
        require_corpus(corpus)
        if self.named and corpus.named:
            return over_words(corpus, self.vocabulary)
        if len(corpus.vocabulary) != len(self.vocabulary):
            raise InputError(
                f"the model has {len(self.vocabulary):,} words and the corpus {len(corpus.vocabulary):,}; "
                "give both a vocabulary, so that words can be matched by spelling"
            )
        return corpus

    def matching(self, reference: "TopicModel") -> NDArray[np.int64]:
        """For each topic of `reference`, the topic here that is paired with it: by its keywords, if it has any."""
        theirs, mine = on_shared_words(reference.as_topics(), self.as_topics())
        overlaps = theirs.overlaps(mine)
        for topic, name in enumerate(theirs.anchors):
            if name and name in mine.anchors:
                overlaps[topic, mine.anchors.index(name)] += len(overlaps)
        return partners_by(overlaps)

    def numbered_as(self, reference: "TopicModel") -> Self:
        """A copy with the reference's topic numbers, whether or not that is a symmetry of a shared objective."""
        return self.relabelled(self.matching(reference).tolist())

    def require_same_topics(self, other: Any) -> None:
        if getattr(other, "kind", None) == "merged":
            other.require_same_topics(self)
        if type(other) is not type(self):
            raise InputError(
                f"the models are of two families, {type(self).__name__} and {type(other).__name__}; "
                "only torchmep.compare takes those"
            )
        if self.topics != other.topics:
            raise InputError(
                f"the two models have {self.topics} and {other.topics} topics; they need one number"
            )

    # The rest of the model protocol.

    def _repr_html_(self) -> str:
        return resolve_name("torchmep.reports.notebook:notebook_html")(self)

    def describe(self) -> list[str]:
        topics = self.as_topics()
        shares, words = topics.shares(), topics.top_words(8)
        largest = (-shares).argsort(kind="stable")[:_TOPICS_DESCRIBED]
        remarks = self.keywords.remarks() if self.keywords else []
        titles = [name and f"{name}: " for name in self.given_names or [""] * len(shares)]
        return remarks + [
            f"  topic {topic:>3} {shares[topic]:6.1%}  {titles[topic]}{in_a_row(words[topic])}"
            for topic in largest
        ]

    def observations(self, data: Corpus) -> float:
        return self.matched(data).tokens

    def shift(self, other: Self) -> float:
        """The share of the tokens that change topic: Σ|λ − λ′| / (2 · tokens), for fits of one size."""
        mine, theirs = (model.expected_counts().detach().double().clamp(min=1e-30) for model in (self, other))
        return float((mine / mine.sum() - theirs / theirs.sum()).abs().sum()) / 2

    def aligned_to(self, reference: Self) -> Self:
        reference.require_same_topics(self)
        return self.numbered_as(reference)

    def perturb(self, generator: torch.Generator) -> None:
        """By a factor, so that counts stay positive."""
        for parameter in self.point():
            for (part,) in in_pieces(parameter):
                part.mul_((0.01 * torch.randn(part.shape, generator=generator)).exp().to(part))

    def paired_with(self, other: Self, data: Corpus, most_bytes: float, seed: int) -> Pairing[Self]:
        return pair(self, other, data)

    def record(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("vocabulary", "named", "notes", "fitted_to")}

    def saved(self) -> dict[str, Any]:
        return super().saved() | recorded_rules(self.vocabulary) | {"$names": self.given_names}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        model = cls.__new__(cls)
        TopicModel.__init__(model, record["vocabulary"], record["named"])
        model.notes, model.fitted_to = tuple(record["notes"]), record["fitted_to"]
        return model


def require_topic_model(model: Any) -> None:
    require_model(model)
    if not isinstance(model, TopicModel):
        raise InputError(f"a {type(model).__name__} has no topics; this needs a topic model")
