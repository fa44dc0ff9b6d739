"""ProdLDA beside a plain dense implementation: CPU seconds on one thread, held-out perplexity, and NPMI.

The baseline is the network of Srivastava and Sutton (2017) with its usual settings. Both are scored on the same
halves of the same documents, each by its own decoder. The baseline's top words are its largest decoder weights.
"""

import math
import time
from collections.abc import Iterator
from functools import partial

import torch
from common import parser_for, print_header, print_row, splits, use_threads
from scipy.sparse import csr_matrix
from torch import Tensor, nn

import torchmep
from torchmep.analysis.coherence import npmi
from torchmep.models.topic.completion import Completion

HIDDEN, DROPOUT, BATCH, RATE, MOMENTUM = 100, 0.2, 200, 0.002, 0.99


def shifted_norm(size: int) -> nn.BatchNorm1d:
    """It learns a shift, but no scale."""
    norm = nn.BatchNorm1d(size, eps=1e-3)
    norm.weight.requires_grad_(False)
    return norm


class DenseProdLDA(nn.Module):
    def __init__(self, words: int, topics: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Linear(words, HIDDEN),
            nn.Softplus(),
            nn.Linear(HIDDEN, HIDDEN),
            nn.Softplus(),
            nn.Dropout(DROPOUT),
        )
        self.mean = nn.Sequential(nn.Linear(HIDDEN, topics), shifted_norm(topics))
        self.log_variance = nn.Sequential(nn.Linear(HIDDEN, topics), shifted_norm(topics))
        self.beta = nn.Linear(topics, words, bias=False)
        nn.init.xavier_uniform_(self.beta.weight)
        self.decoder = nn.Sequential(nn.Dropout(DROPOUT), self.beta, shifted_norm(words), nn.LogSoftmax(1))
        self.prior_variance = 1 - 1 / topics  # Laplace's approximation to a Dirichlet with α = 1

    def loss(self, counts: Tensor) -> Tensor:
        hidden = self.encoder(counts)
        mean, log_variance = self.mean(hidden), self.log_variance(hidden)
        proportions = (mean + (log_variance / 2).exp() * torch.randn_like(mean)).softmax(1)
        spread = (log_variance.exp() + mean**2) / self.prior_variance
        divergence = (spread - 1 - log_variance + math.log(self.prior_variance)).sum() / 2
        return (divergence - (counts * self.decoder(proportions)).sum()) / len(counts)

    @torch.no_grad()
    def perplexity(self, task: Completion) -> float:
        predicted = self.decoder(self.mean(self.encoder(dense(task.seen.counts))).softmax(1))
        return math.exp(-(dense(task.scored) * predicted).sum().item() / task.tokens)


def dense(counts: csr_matrix) -> Tensor:
    return torch.from_numpy(counts.astype("float32").toarray())


def baseline(train: torchmep.Corpus, topics: int, seed: int) -> Iterator[tuple[float, DenseProdLDA]]:
    """After each epoch: the seconds so far, and the model. Making the counts dense is not timed."""
    torch.manual_seed(seed)
    model, counts, seconds = DenseProdLDA(len(train.vocabulary), topics), dense(train.counts), 0.0
    optimiser = torch.optim.Adam(model.parameters(), RATE, betas=(MOMENTUM, 0.999))
    while True:
        start = time.process_time()
        for rows in torch.randperm(len(counts)).tensor_split(math.ceil(len(counts) / BATCH)):
            optimiser.zero_grad()
            model.train().loss(counts[rows]).backward()
            optimiser.step()
        seconds += time.process_time() - start
        yield seconds, model.eval()


def print_fit(
    name: str, train: torchmep.Corpus, fit: str, seconds: float, perplexity: float, found: torchmep.Topics
) -> None:
    distinct = len(set(found.top_indices(10).ravel())) / (10 * len(found))
    scores = f"{perplexity:,.0f}", f"{npmi(found, train).mean():.3f}", f"{distinct:.0%}"
    print_row(name, len(found), fit, f"{seconds:.1f}", *scores)


def main() -> None:
    parser = parser_for(__doc__, ["ap", "kos", "nyt"], [20, 50])
    parser.add_argument("--epochs", nargs="*", type=int, default=[50, 100, 200], help="of the baseline")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    use_threads(1)
    print_header("corpus", "K", "fit", "seconds", "perplexity", "NPMI", "distinct top words")
    for name, train, heldout in splits(arguments):
        task = Completion.of(heldout, train.vocabulary)
        report = partial(print_fit, name, train)
        for topics in arguments.topics:
            epochs = range(1, max(arguments.epochs, default=0) + 1)
            for epoch, (seconds, plain) in zip(epochs, baseline(train, topics, arguments.seed), strict=False):
                if epoch in arguments.epochs:
                    weights = torchmep.Topics(plain.beta.weight.detach().T.exp(), train.vocabulary)
                    report(f"dense, {epoch} epochs", seconds, plain.perplexity(task), weights)
            start = time.process_time()
            model = torchmep.fit(train, topics, model="prodlda", seed=arguments.seed)
            report("torchmep", time.process_time() - start, task.perplexity(model), model.as_topics())


if __name__ == "__main__":
    main()
