"""What changes along a path: which topics trade which words, where, and how far the documents move."""

from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from torchmep.models.topic.model import TopicModel, require_topic_model
from torchmep.paths.connection import Connection

FRAMES = 31
_WORDS = 8
_DOCUMENTS = 4096  # at a time
_TRADES = 20
_LEAST_TRADE = 5e-4  # of all tokens


@dataclass(frozen=True)
class Trade:
    source: int
    target: int
    share: float  # of all tokens
    words: list[str]
    begins: float  # the arc lengths by which a tenth, a half and nine tenths of it have moved
    middle: float
    ends: float


@dataclass(frozen=True)
class Changes:
    """The path at evenly spaced arc lengths."""

    arc_length: NDArray[np.float64]
    top_words: list[list[list[str]]]  # (frames, topics, words)
    shares: NDArray[np.float64]  # (frames, topics)
    documents_moved: NDArray[np.float64]  # the mean share of a document that has left its topics at end A
    main_topic_changed: NDArray[np.float64]  # a share of the documents
    trades: list[Trade]  # from end A to end B, largest first

    def __repr__(self) -> str:
        lines = [f"From end to end, {self.documents_moved[-1]:.0%} of the average document changes topic."]
        lines += (
            f"  topic {trade.source:>3} → {trade.target:>3} {trade.share:6.1%}  {' '.join(trade.words)}"
            for trade in self.trades
        )
        return "\n".join(lines)

    def renumbered(self, order: NDArray[np.int64]) -> Self:
        """Topic `order[k]` becomes topic k."""
        number = np.argsort(order).tolist()
        return replace(
            self,
            top_words=[[frame[topic] for topic in order] for frame in self.top_words],
            shares=self.shares[:, order],
            trades=[
                replace(trade, source=number[trade.source], target=number[trade.target])
                for trade in self.trades
            ],
        )


def _moves(origin: NDArray[Any], proportions: NDArray[Any]) -> tuple[float, float]:
    """The mean share of a document that has left its topics, and the share of documents with a new main topic."""
    moved = switched = 0.0
    for first in range(0, len(origin), _DOCUMENTS):
        before, now = (rows[first : first + _DOCUMENTS] for rows in (origin, proportions))
        moved += float(np.abs(now - before).sum()) / 2
        switched += float((now.argmax(1) != before.argmax(1)).sum())
    return moved / len(origin), switched / len(origin)


def path_changes(link: Connection) -> Changes:
    """Which topics trade which words along a path, and where.

    Args:
        link: A connection between two topic models.

    Example:
        >>> changes = torchmep.path_changes(link)
        >>> all(trade.begins <= trade.middle <= trade.ends for trade in changes.trades)
        True
    """
    require_topic_model(link.path.models[0])
    first, last = (cast(TopicModel, link.path.models[end]) for end in (0, -1))
    start, origin = first.as_topics().counts.numpy(), first.own_proportions(link.data)
    change = last.as_topics().counts.numpy() - start
    # A word's tokens that leave some topics are shared out among those that gain them.
    lost, gained = np.maximum(-change, 0), np.maximum(change, 0)
    destinations = gained / np.maximum(gained.sum(0), 1e-30)
    flows = lost @ destinations.T / link.observations
    largest = np.argsort(-flows, axis=None, kind="stable")[:_TRADES]
    pairs = [divmod(flat, first.topics) for flat in largest.tolist() if flows.flat[flat] >= _LEAST_TRADE]
    traded = np.array([lost[source] * destinations[target] for source, target in pairs]).reshape(
        -1, start.shape[1]
    )
    targets = [target for _, target in pairs]

    arcs = np.linspace(0, 1, FRAMES)

    def frame(position: float) -> tuple[Any, ...]:
        model = cast(TopicModel, link.path.at(position))
        topics = model.as_topics()
        so_far = (topics.counts.numpy()[targets] - start[targets]) / np.maximum(gained[targets], 1e-30)
        arrived = (traded * so_far.clip(0, 1)).sum(1) / traded.sum(1)
        return (
            topics.top_words(_WORDS),
            topics.shares(),
            *_moves(origin, model.own_proportions(link.data)),
            arrived,
        )

    frames = first.each(frame, np.interp(arcs, link.profile.arc_length, link.profile.position).tolist())
    words, shares, moved, switched, arrived = map(list, zip(*frames, strict=True))

    trades = []
    for (source, target), amounts, progress in zip(pairs, traded, np.transpose(arrived), strict=True):
        chosen = [word for word in np.argsort(-amounts)[:_WORDS] if amounts[word] > 0]
        where = (float(arcs[np.argmax(progress >= part)]) for part in (0.1, 0.5, 0.9))
        trades.append(
            Trade(source, target, float(flows[source, target]), [first.vocabulary[w] for w in chosen], *where)
        )
    return Changes(arcs, words, np.array(shares), np.array(moved, float), np.array(switched), trades)
