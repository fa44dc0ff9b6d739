"""Sweeps cannot part two topics that have merged, while another is doubled, halved or empty. This move can.

A topic is worth its inertia: how much more often than chance two of its tokens share a document. Joining two topics
loses inertia, and parting one gains it. A parting is found on half of the documents and weighed on the other half.
"""

from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import Tensor

from torchmep.backends.protocol import Tokens

_SPARE = 0.4  # of the usual topic's inertia; a join may lose at most this
_LEAST_GAIN = 0.15  # likewise
_REGAINED = 0.4  # of a dissolved topic's inertia, by the topics that take its tokens
_POWERS = 6
_TOKENS_A_TOPIC, _FEWEST_TOKENS = 10_000, 300_000  # partings are found on a sample of so many
_MOST_CELLS = 200_000  # of a table, that are read for the joins
_GRID = 4096  # sums are of whole numbers, so that the order of a GPU's additions does not matter


class Join(NamedTuple):
    loss: float  # relative to the usual topic's inertia
    kept: int | None  # None dissolves the topic among all others
    freed: int


def _pairs(table: Tensor) -> tuple[Tensor, Tensor]:
    """(topics, topics): the excess of pairs of different tokens that share a row; and the topics' sizes."""
    lengths, sizes = table.sum(1, keepdim=True), table.sum(0) + 1e-6
    scaled = table / (lengths - 1).clamp(min=1)
    return scaled.T @ table - scaled.sum(0).diag() - sizes.outer(sizes) / sizes.sum(), sizes


def _loss(first: Tensor, second: Tensor, between: Tensor, size: Tensor, other_size: Tensor) -> Tensor:
    return first / size + second / other_size - (first + second + 2 * between) / (size + other_size)


def cheap_joins(by_word: Tensor, by_document: Tensor, kept: Collection[int] = ()) -> tuple[list[Join], float]:
    """Of disjoint topics that share their documents or their words, cheapest first; and the usual inertia.

    Topics in `kept` are never freed. They must be the first ones.
    """
    losses, usual = [], []
    for table in by_document[:: -(-by_document.numel() // _MOST_CELLS)], by_word:
        pairs, sizes = (part.cpu() for part in _pairs(table.float().clamp(min=0)))
        own = pairs.diag()
        usual.append(max(float((own / sizes).quantile(0.6)), 1e-6))
        joined = _loss(own[:, None], own, pairs, sizes[:, None], sizes)
        losses.append(joined.diagonal_scatter(own / sizes) / usual[-1])
    loss, joins, used = torch.minimum(*losses), [], set[int]()
    for first, second in sorted(
        (loss < _SPARE).triu().nonzero().tolist(), key=lambda pair: float(loss[*pair])
    ):
        if used.isdisjoint((first, second)) and second not in kept:
            used |= {first, second}
            joins.append(Join(float(loss[first, second]), None if first == second else first, second))
    return joins, usual[0]


def rearranged(
    tokens: Tokens, tables: tuple[Tensor, Tensor], joins: list[Join], usual: float, seed: int
) -> Tensor | None:
    """New topics for the tokens, or None if no move is clearly good. The tables are by word and by document."""
    by_word, by_document = tables
    stride = -(-len(tokens.word) // max(_FEWEST_TOKENS, _TOKENS_A_TOPIC * by_word.shape[1]))
    cell_sides, gains = _partings(_every(stride, tokens), by_word, by_document[::stride], seed)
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
    sides = cell_sides.index_select(0, tokens.word.long() * len(gains) + tokens.topic)
    topics = targets.to(sides.device).view(-1).index_select(0, sides * len(gains) + tokens.topic)
    remaining = by_document.index_fill(
        1, torch.tensor([join.freed for join, _ in moves], device=sides.device), -1
    )
    return torch.where(topics < 0, remaining.argmax(1).index_select(0, tokens.document), topics)


def _every(stride: int, tokens: Tokens) -> Tokens:
    """Those of every so many documents, which are numbered anew."""
    if stride == 1:
        return tokens
    places = (tokens.document % stride == 0).nonzero()[:, 0]
    sample = Tokens(*(part.index_select(0, places) for part in tokens))
    return sample._replace(document=sample.document // stride)


def _occupied(rows: Tensor, topics: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    """The cells of the flat table that hold those tokens, and each token's place among them."""
    cells = rows.long() * table.shape[1] + topics
    used = torch.zeros(table.numel(), dtype=torch.bool, device=table.device).index_fill_(0, cells, True)
    used = used.nonzero()[:, 0]
    places = rows.new_empty(table.numel(), dtype=torch.int32)
    places[used] = torch.arange(len(used)).to(places)
    return used, places.index_select(0, cells).long()


def _summed(places: Tensor, values: Tensor, size: int) -> Tensor:
    whole = (values * _GRID).round_().long()
    return whole.new_zeros(size).index_add_(0, places, whole).float() / _GRID


def _partings(tokens: Tokens, by_word: Tensor, by_document: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """Each word cell's side, by the leading vector of its topic's documents × words; each topic's gain."""
    size, weights, even = by_word.shape[1], tokens.weight.float(), (tokens.document & 1 == 0).nonzero()[:, 0]
    word_cells, word_of = _occupied(tokens.word, tokens.topic, by_word)
    document_cells, document_of = _occupied(tokens.document, tokens.topic, by_document)
    words, documents, even_weights = (part.index_select(0, even) for part in (word_of, document_of, weights))

    def by_words(values: Tensor) -> Tensor:
        return _summed(words, values, len(word_cells))

    def by_documents(values: Tensor) -> Tensor:
        return _summed(documents, values, len(document_cells))

    of_words, of_documents, topics = by_words(even_weights), by_documents(even_weights), word_cells % size
    of_topics = _summed(topics, of_words, size) + 1e-6

    def topic_means(values: Tensor) -> Tensor:
        return (_summed(topics, values * of_words, size) / of_topics).index_select(0, topics)

    leaning = torch.randn(len(word_cells), generator=torch.Generator().manual_seed(seed)).to(weights)
    for _ in range(_POWERS):
        scores = by_documents(even_weights * leaning.index_select(0, words)) / (of_documents + 2)
        leaning = by_words(even_weights * scores.index_select(0, documents)) / (of_words + 2)
        leaning -= topic_means(leaning)
        leaning /= topic_means(leaning.square()).sqrt() + 1e-6

    sides, rows, owners = (
        (leaning > 0).index_select(0, word_of),
        document_cells // size,
        document_cells % size,
    )
    parts = [_summed(document_of, weights * side, len(rows)) * (rows % 2) for side in (sides, ~sides)]
    room = (_summed(tokens.document.long(), weights, len(by_document)) - 1).clamp(min=1)[rows]
    sizes = [_summed(owners, part, size) + 1e-6 for part in parts]
    total = (sizes[0] + sizes[1]).sum()
    first, second, between = (
        _summed(owners, parts[i] * (parts[j] - int(i == j)) / room, size) - sizes[i] * sizes[j] / total
        for i, j in ((0, 0), (1, 1), (0, 1))
    )
    cell_sides = sides.new_zeros(by_word.numel()).index_copy_(0, word_cells, leaning > 0)
    return cell_sides, _loss(first, second, between, *sizes).cpu()
