"""ProdLDA's encoder and decoder, on sparse counts."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy.sparse import csc_matrix, csr_matrix
from torch import Tensor, nn
from torch.nn import functional

from torchmep.core.threads import spans
from torchmep.models.networks.matching import Axis, Units

_DROPOUT = 0.25  # of a long document's words, on their way into the encoder
_SHORT = 30  # tokens, at which the dropout is halved
_TYPICAL_LOG_LENGTH = 4.0
_HEAD_GAIN = 0.3  # slows the last layer, so that early steps cannot saturate the softmax
_CELLS, _FEWEST_ROWS = 1 << 19, 32  # documents × words, and documents, in the decoder at once


class Bags(NamedTuple):
    """Documents as tensors. The first three have an entry for each non-zero count."""

    documents: Tensor
    words: Tensor
    counts: Tensor
    starts: Tensor  # one more than there are documents
    lengths: Tensor

    @classmethod
    def of(cls, matrix: csr_matrix, like: Tensor) -> Self:
        documents = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        whole = (
            torch.tensor(item, dtype=torch.int64, device=like.device)
            for item in (matrix.indices, matrix.indptr)
        )
        words, starts = whole
        return cls(
            documents=torch.from_numpy(documents).to(like.device),
            words=words,
            counts=like.new_tensor(matrix.data),
            starts=starts,
            lengths=like.new_tensor(np.asarray(matrix.sum(1)).ravel()),
        )

    def parts(self, width: int) -> Iterator[tuple[slice, slice, Tensor]]:
        """Runs of documents that the decoder can take: their rows, their entries, and those entries' cells."""
        size = len(self.lengths)
        for first, last in spans(size, math.ceil(size / max(_CELLS / width, _FEWEST_ROWS))):
            entries = slice(*self.starts[[first, last]].tolist())
            yield slice(first, last), entries, (self.documents[entries] - first) * width + self.words[entries]


def _product(weights: Tensor, bags: Bags, inputs: Tensor) -> Tensor:
    """(documents, words) with `inputs` as its entries, times the weights."""
    return functional.embedding_bag(
        bags.words, weights, bags.starts[:-1], mode="sum", per_sample_weights=inputs
    )


class _SparseProduct(torch.autograd.Function):
    """On a CPU, SciPy gives its gradient ten times as fast as torch."""

    @staticmethod
    def forward(context: Any, weights: Tensor, bags: Bags, inputs: Tensor) -> Tensor:
        context.entries = inputs.numpy(), bags.words.numpy(), bags.starts.numpy()
        context.shape = len(weights), len(bags.lengths)
        return _product(weights.detach(), bags, inputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return torch.from_numpy(csc_matrix(context.entries, context.shape) @ gradient.numpy()), None, None


class Encoder(nn.Module):
    """From a document to the mean and the log variance of its topics' logits. Weights are (inputs, outputs)."""

    def __init__(self, words: int, hidden: Sequence[int], topics: int) -> None:
        super().__init__()
        sizes = list(pairwise([words, *hidden]))
        self.weights = nn.ParameterList(torch.zeros(size) for size in sizes)
        self.biases = nn.ParameterList(torch.zeros(width) for width in hidden)
        self.length_weights = nn.Parameter(torch.zeros(hidden[0]))
        self.head_weights = nn.Parameter(torch.zeros(hidden[-1], 2, topics))
        self.head_biases = nn.Parameter(torch.zeros(2, topics))

    @torch.no_grad()
    def scatter(self, generator: torch.Generator) -> None:
        first, *later = self.weights
        first.normal_(0, 0.1, generator=generator)
        for weights in later:
            weights.normal_(0, 1, generator=generator)
        self.head_weights.normal_(0, 0.5 / math.sqrt(len(self.head_weights)), generator=generator)
        self.head_biases[1] = -3

    def forward(self, bags: Bags, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
        """With a generator, some words are dropped. A document is scaled to length 1, and its size given apart."""
        inputs = bags.counts.log1p()
        if generator is not None:
            chances = torch.rand(len(inputs), generator=generator, device=inputs.device)
            inputs *= chances > (_DROPOUT * bags.lengths / (bags.lengths + _SHORT))[bags.documents]
        squares = (
            torch.segment_reduce(inputs.square(), "sum", offsets=bags.starts) if len(inputs) else bags.lengths
        )
        first, *later = self.weights
        sums = _SparseProduct.apply(first, bags, inputs) if first.is_cpu else _product(first, bags, inputs)
        size = bags.lengths.log1p() - _TYPICAL_LOG_LENGTH
        hidden = sums * squares.clamp(min=1e-12).rsqrt()[:, None] + size.outer(self.length_weights)
        hidden = _activation(hidden + self.biases[0])
        for weights, bias in zip(later, list(self.biases)[1:], strict=True):
            hidden = _activation(torch.addmm(bias, hidden, weights, alpha=2 / math.sqrt(len(weights))))
        head = torch.addmm(self.head_biases.flatten(), hidden, self.head_weights.flatten(1), alpha=_HEAD_GAIN)
        mean, log_variance = head.chunk(2, 1)
        return mean, log_variance

    def hidden_layers(self) -> list[Units]:
        readers = [f"weights.{layer}" for layer in range(1, len(self.weights))] + ["head_weights"]
        return [
            Units(
                (Axis(f"weights.{layer}", 1), Axis(f"biases.{layer}", 0), Axis(reader, 0))
                + (() if layer else (Axis("length_weights", 0),))
            )
            for layer, reader in enumerate(readers)
        ]


def _activation(inputs: Tensor) -> Tensor:
    return functional.softplus(inputs) - math.log(2)  # centred, which spares it a batch norm


class Decoder(nn.Module):
    """A document's words follow softmax(background + √K (θ − 1/K) β)."""

    def __init__(self, words: int, topics: int) -> None:
        super().__init__()
        self.beta = nn.Parameter(torch.zeros(topics, words))
        self.background = nn.Parameter(torch.zeros(words))

    def mixing(self, proportions: Tensor) -> Tensor:
        """The weights of β's rows. At this scale, one step size and one prior suit every K."""
        return (proportions - 1 / len(self.beta)) * math.sqrt(len(self.beta))

    def log_likelihood(self, mixing: Tensor, bags: Bags) -> Tensor:
        total = mixing.new_zeros((), dtype=torch.float64)
        for rows, entries, cells in bags.parts(len(self.background)):
            log_probabilities = torch.addmm(self.background, mixing[rows], self.beta).log_softmax(1)
            total = total + (log_probabilities.take(cells) * bags.counts[entries]).sum(dtype=torch.float64)
        return total

    @torch.no_grad()
    def gradients(self, mixing: Tensor, bags: Bags) -> tuple[Tensor, Tensor, Tensor]:
        """Of `log_likelihood`, for the mixing, β and the background. Only one dense array is ever made."""
        for_mixing, weights = torch.empty_like(mixing), -bags.lengths[:, None]
        weighted = torch.cat([mixing * weights, weights], 1)
        for_words = mixing.new_zeros(len(self.beta) + 1, len(self.background))
        for rows, entries, cells in bags.parts(len(self.background)):
            surplus = torch.addmm(self.background, mixing[rows], self.beta)
            torch.softmax(surplus, 1, out=surplus)  # expected frequencies, from which the seen ones are taken
            surplus.view(-1).index_add_(
                0, cells, -bags.counts[entries] / bags.lengths[bags.documents[entries]]
            )
            for_mixing[rows] = (self.beta @ surplus.T).T * weights[rows]
            for_words.addmm_(weighted[rows].T, surplus)
        return for_mixing, for_words[:-1], for_words[-1]
