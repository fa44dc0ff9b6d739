"""Topics as a plain value, and the one rule for comparing and pairing them.

Two topics overlap by Σ_v √(p_v q_v), and are paired so that the overlaps have the largest sum. Part of an overlap
is only the corpus's common words: c, the product of each topic's overlap with the corpus. Similarity is the
share of the rest, (overlap − c) / (1 − c). It is 1 for equal topics and about 0 for unrelated ones. A topic that
is hardly more than the corpus's common words has nothing of its own to share, and scores low even against itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from torchmep.core.checks import require_whole
from torchmep.core.errors import InputError
from torchmep.corpus.word_rules import in_a_row, with_rules_of
from torchmep.models.topic.ranking import word_scores

_LEAST_OWN = 0.15  # 1 − c is never taken as less
Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Topics:
    """How many tokens of each word each topic explains. A prior is left out: it makes all small topics look alike."""

    counts: Tensor  # (topics, words), float32 on the CPU
    vocabulary: list[str]
    named: bool = True  # False where the words are only column numbers
    given_names: tuple[str, ...] = ()  # none at all, or one a topic: "" where it has none
    anchors: tuple[str, ...] = ()  # likewise: the names of keywords, which tie a topic to its prior

    def __len__(self) -> int:
        return len(self.counts)

    def shares(self) -> Array:
        totals = self.counts.sum(1).double().numpy() + 1e-30
        return totals / totals.sum()

    def top_indices(
        self, count: int, by: str = "frequency", weight: float | None = None
    ) -> NDArray[np.int64]:
        """(topics, count): the columns of the best words. Of equal ones, the earlier comes first."""
        require_whole("the number of words", count, 1)
        scores = word_scores(self.counts, by, weight)
        top = scores.topk(min(count + 1, len(self.vocabulary)))
        if (tied := (top.values[:, 1:] == top.values[:, :-1]).any(1)).any():
            places = 1e-15 * torch.arange(len(self.vocabulary), dtype=torch.float64)
            rows = scores[tied].double().clamp(min=-1e30)
            top.indices[tied] = (rows - (rows.abs() + 1e-30) * places).topk(top.indices.shape[1]).indices
        return top.indices[:, :count].numpy()

    def top_words(
        self, count: int = 10, by: str = "frequency", weight: float | None = None
    ) -> list[list[str]]:
        return [
            [self.vocabulary[word] for word in row] for row in self.top_indices(count, by, weight).tolist()
        ]

    def labels(self) -> list[str]:
        """Each topic's given name, or else its telling words."""
        return [name or words for name, words in zip_longest(self.given_names, self.telling_words())]

    def telling_words(self) -> list[str]:
        """The three of its top ten words with the most p(word | topic) p(topic | word)."""
        counts, top = self.counts.numpy(), self.top_indices(10)
        scores = np.take_along_axis(counts, top, 1) ** 2 / np.maximum(counts.sum(0), 1e-30)[top]
        telling = np.take_along_axis(top, np.argsort(-scores, axis=1, kind="stable")[:, :3], 1)
        return [in_a_row(self.vocabulary[word] for word in row) for row in telling.tolist()]

    def standing_for(self, similarity: float, is_wanted: Any = True) -> NDArray[np.int64]:
        """For each topic, itself or a larger one that is that similar. A topic with keywords counts as largest."""
        is_same, stand_ins = self.similarities(self) >= similarity, np.arange(len(self))
        is_anchored = np.array([bool(name) for name in self.anchors or [""] * len(self)])
        order, kept = np.lexsort((-self.shares(), ~is_anchored)), list[int]()
        for topic in order[np.broadcast_to(is_wanted, len(self))[order]].tolist():
            rivals = [] if is_anchored[topic] else kept
            stand_ins[topic] = next((other for other in rivals if is_same[topic, other]), topic)
            kept += [topic] if stand_ins[topic] == topic else []
        return stand_ins

    def restricted_to(self, words: list[str]) -> Self:
        return replace(self, counts=self.counts[:, columns_for(self, words)], vocabulary=words)

    @cached_property
    def roots(self) -> Tensor:
        return _roots(self.counts)

    @cached_property
    def common(self) -> Tensor:
        """The roots of the corpus's word frequencies."""
        return _roots(self.counts.sum(0))

    def overlaps(self, other: Self) -> Array:
        # Multiplied in torch: NumPy's own threads would fight with the kernels'.
        return (self.roots @ other.roots.T).double().numpy()

    def similarities(self, other: Self, common: Tensor | None = None, overlaps: Array | None = None) -> Array:
        """(topics, other's topics). `common` is by default that of these topics."""
        common = self.common if common is None else common
        chance = (self.roots @ common).outer(other.roots @ common).double().numpy()
        return ((self.overlaps(other) if overlaps is None else overlaps) - chance) / np.maximum(
            1 - chance, _LEAST_OWN
        )

    def paired(self, other: Self) -> tuple[Array, NDArray[np.int64]]:
        """All similarities, and each topic's partner among the other's: −1 where those have run out."""
        overlaps = self.overlaps(other)
        return self.similarities(other, overlaps=overlaps), partners_by(overlaps)


def partners_by(overlaps: Array) -> NDArray[np.int64]:
    partners, (rows, columns) = np.full(len(overlaps), -1), linear_sum_assignment(overlaps, maximize=True)
    partners[rows] = columns
    return partners


def _roots(counts: Tensor) -> Tensor:
    return (counts / counts.sum(-1, keepdim=True).clamp(min=1e-30)).sqrt_()


def shared_words(holders: Sequence[Any]) -> list[str]:
    """The words that all these topics or models know: by spelling, or by column where one has no spellings."""
    named = [holder for holder in holders if holder.named]
    words = (named or holders)[0].vocabulary
    for holder in named:
        if holder.vocabulary != words:
            known = set(holder.vocabulary)
            words = with_rules_of(words, [word for word in words if word in known])
    if not words or (
        len(named) < len(holders) and any(len(each.vocabulary) != len(words) for each in holders)
    ):
        raise InputError("the models share no words; give each a vocabulary, spelled the same way")
    return words


def columns_for(holder: Any, words: list[str]) -> list[int] | slice:
    """Where some of its words are, as `shared_words` chose them."""
    if not holder.named or words == holder.vocabulary:
        return slice(None)
    column = {word: index for index, word in enumerate(holder.vocabulary)}
    return [column[word] for word in words]


def on_shared_words(first: Topics, second: Topics) -> tuple[Topics, Topics]:
    words = shared_words([first, second])
    return first.restricted_to(words), second.restricted_to(words)
