"""Sweeps cannot part two topics that have merged, while another is doubled, halved or empty. This move can.

A topic is worth its inertia: how much more often than chance two of its tokens share a document. Joining two topics
loses inertia, and parting one gains it. A parting is found on half of the documents and weighed on the other half.
"""

from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import Tensor

from torchmep.backends.protocol import Backend, Tokens
from torchmep.backends.torch.partings import joining_loss

_SPARE = 0.4  # of the usual topic's inertia; a join may lose at most this
_LEAST_GAIN = 0.15  # likewise
_REGAINED = 0.4  # of a dissolved topic's inertia, by the topics that take its tokens
_TOKENS_A_TOPIC, _FEWEST_TOKENS = 10_000, 300_000  # partings are found on a sample of so many
_MOST_CELLS = 200_000  # of a table, that are read for the joins
_PAIRS_A_TOPIC = 50  # of the cheapest, that are looked at


class Join(NamedTuple):
    loss: float  # relative to the usual topic's inertia
    kept: int | None  # None dissolves the topic among all others
    freed: int


def _pairs(table: Tensor) -> tuple[Tensor, Tensor]:
    """(topics, topics): the excess of pairs of different tokens that share a row; and the topics' sizes."""
    lengths, sizes = table.sum(1, keepdim=True), table.sum(0) + 1e-6
    scaled = table / (lengths - 1).clamp(min=1)
    return scaled.T @ table - scaled.sum(0).diag() - sizes.outer(sizes) / sizes.sum(), sizes


def cheap_joins(by_word: Tensor, by_document: Tensor, kept: Collection[int] = ()) -> tuple[list[Join], float]:
    """Of disjoint topics that share their documents or their words, cheapest first; and the usual inertia.

    Topics in `kept` are never freed. They must be the first ones.
    """
    losses, usual = [], []
    for table in by_document[:: -(-by_document.numel() // _MOST_CELLS)], by_word:
        pairs, sizes = (part.cpu() for part in _pairs(table.float().clamp(min=0)))
        own = pairs.diag()
        usual.append(max(float((own / sizes).quantile(0.6)), 1e-6))
        joined = joining_loss(own[:, None], own, pairs, sizes[:, None], sizes)
        losses.append(joined.diagonal_scatter(own / sizes) / usual[-1])
    loss, joins, used = torch.minimum(*losses), [], set[int]()
    cheap = (loss < _SPARE).triu().nonzero()
    cheapest = loss[*cheap.T].argsort(stable=True)[: _PAIRS_A_TOPIC * len(loss)]
    for first, second in cheap[cheapest].tolist():
        if used.isdisjoint((first, second)) and second not in kept:
            used |= {first, second}
            joins.append(Join(float(loss[first, second]), None if first == second else first, second))
    return joins, usual[0]


def rearranged(
    backend: Backend,
    tokens: Tokens,
    tables: tuple[Tensor, Tensor],
    joins: list[Join],
    usual: float,
    seed: int,
) -> Tensor | None:
    """New topics for the tokens, or None if no move is clearly good. The tables are by word and by document."""
    by_document = tables[1]
    stride = -(-len(tokens.word) // max(_FEWEST_TOKENS, _TOKENS_A_TOPIC * by_document.shape[1]))
    cell_sides, gains = backend.partings(tokens, tables, stride, seed)
    joined = {topic for join in joins for topic in (join.kept, join.freed)}
    parted = [topic for topic in gains.argsort(descending=True, stable=True).tolist() if topic not in joined]
    moves = [
        (join, topic)
        for join, topic in zip(joins, parted, strict=False)
        if gains[topic] / usual > max(_LEAST_GAIN, join.loss * (1 - _REGAINED * (join.kept is None)))
    ]
    if not moves:
        return None
    targets = torch.arange(len(gains)).repeat(2, 1)
    for join, topic in moves:
        targets[:, join.freed], targets[1, topic] = -1 if join.kept is None else join.kept, join.freed
    freed = torch.tensor([join.freed for join, _ in moves], device=tokens.topic.device)
    is_moved = (targets != torch.arange(len(gains))).any(0).to(freed.device)
    places = is_moved.index_select(0, tokens.topic).nonzero()[:, 0]
    document, word, _, topic = (part.index_select(0, places) for part in tokens)
    topics = targets.to(topic)[cell_sides[word, topic].long(), topic]
    if (targets < 0).any():
        dissolved = topics < 0
        documents, owners = document[dissolved].unique(return_inverse=True)
        topics[dissolved] = by_document[documents].index_fill_(1, freed, -1).argmax(1).to(topics)[owners]
    return tokens.topic.index_copy(0, places, topics)
