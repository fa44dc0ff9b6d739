"""Part every topic in two, by the leading singular vector of its documents × words."""

import torch
from torch import Tensor

from torchmep.backends.protocol import POWERS, Partings, Tokens

_GRID = 4096  # sums are of whole numbers, so that the order of a GPU's additions does not matter


def joining_loss(first: Tensor, second: Tensor, between: Tensor, size: Tensor, other_size: Tensor) -> Tensor:
    """Of inertia, from two topics' excess pairs, own and between, and their sizes."""
    return first / size + second / other_size - (first + second + 2 * between) / (size + other_size)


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


def partings(tokens: Tokens, tables: tuple[Tensor, Tensor], stride: int, seed: int) -> Partings:
    tokens, by_word, by_document = _every(stride, tokens), tables[0], tables[1][::stride]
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
    for _ in range(POWERS):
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
    return Partings(cell_sides.view(by_word.shape), joining_loss(first, second, between, *sizes).cpu())
