"""One iteration of a string of 15 beads: `path.step` beside the same iteration in plain torch.

Both baselines update the 13 inner beads, measure the segments by the symmetrised KL, and respace.
One stores φ for a bead at a time, and one uses torch's sparse products. Each is checked against `path.step`.
"""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import psutil
import torch
from common import ALPHA, ETA, parser_for, print_header, print_row, splits, timed, use_threads
from torch import Tensor

import torchmep

Bead = tuple[Tensor, Tensor]  # λ and γ
BEADS = 15


def expected_log(rows: Tensor) -> Tensor:
    return rows.digamma() - rows.sum(1, keepdim=True).digamma()


class Baselines:
    def __init__(self, corpus: torchmep.Corpus) -> None:
        entries = corpus.counts.tocoo()
        self.documents, self.words = torch.tensor(entries.row).long(), torch.tensor(entries.col).long()
        self.counts, self.shape = torch.tensor(entries.data).float(), entries.shape
        self.starts = torch.tensor(corpus.counts.indptr).long()
        self.order = self.words.argsort(stable=True)
        self.word_starts = torch.searchsorted(self.words[self.order], torch.arange(self.shape[1] + 1))
        self.documents_by_word = self.documents[self.order]

    def stored_phi(self, lam: Tensor, gamma: Tensor) -> Bead:
        by_word = expected_log(lam).T.contiguous()
        phi = (
            (expected_log(gamma)[self.documents] + by_word[self.words]).softmax(1).mul_(self.counts[:, None])
        )
        return (
            torch.full_like(by_word, ETA).index_add_(0, self.words, phi).T.contiguous(),
            torch.full_like(gamma, ALPHA).index_add_(0, self.documents, phi),
        )

    def sparse(self, lam: Tensor, gamma: Tensor) -> Bead:
        weights, proportions = expected_log(lam).exp().T.contiguous(), expected_log(gamma).exp()
        pattern = torch.sparse_csr_tensor(self.starts, self.words, self.counts, self.shape)
        ratios = self.counts / torch.sparse.sampled_addmm(pattern, proportions, weights.T, beta=0).values()
        by_document = torch.sparse_csr_tensor(self.starts, self.words, ratios, self.shape)
        by_word = torch.sparse_csr_tensor(
            self.word_starts, self.documents_by_word, ratios[self.order], self.shape[::-1]
        )
        return (ETA + weights * (by_word @ proportions)).T.contiguous(), ALPHA + proportions * (
            by_document @ weights
        )


def iteration(update: Callable[[Tensor, Tensor], Bead], beads: list[Bead]) -> list[Bead]:
    beads = [beads[0], *(update(*bead) for bead in beads[1:-1]), beads[-1]]
    logs = ([expected_log(part) for part in bead] for bead in beads)
    lengths = [
        sum(((b[i] - a[i]) * (log_b[i] - log_a[i])).sum() for i in range(2)) ** 0.5
        for (a, log_a), (b, log_b) in pairwise(zip(beads, logs, strict=True))
    ]
    arc = torch.tensor([0.0, *lengths]).cumsum(0)
    moved = []
    for target in torch.linspace(0, arc[-1], len(beads))[1:-1]:
        below = int(torch.searchsorted(arc, target)) - 1
        fraction = (target - arc[below]) / (arc[below + 1] - arc[below])
        moved.append(
            tuple(torch.lerp(a, b, fraction) for a, b in zip(*beads[below : below + 2], strict=True))
        )
    return [beads[0], *moved, beads[-1]]


def compare(train: torchmep.Corpus, baselines: Baselines, topics: int) -> list[str]:
    quick = torchmep.SVIConfig(sweeps=20)
    a, b = (torchmep.fit(train, topics, alpha=ALPHA, eta=ETA, seed=seed, svi=quick) for seed in (0, 1))
    path = torchmep.StringPath.between(a, torchmep.align(a, b), BEADS)
    use_threads(1)
    path.step(train)
    before = [(bead.lam.detach().clone(), bead.gamma.detach().clone()) for bead in path.beads]
    path.step(train)
    expected = path.beads[BEADS // 2].lam.detach().clone()
    one, _ = timed(partial(path.step, train), budget=1)

    cells = [f"{one * 1e3:.0f}"]
    for update in baselines.stored_phi, baselines.sparse:
        # φ has three temporaries of its size; the paper's method would hold one for every bead.
        if (
            update == baselines.stored_phi
            and train.counts.nnz * topics * 4 * BEADS > psutil.virtual_memory().total
        ):
            cells.append("no room")
            continue
        seconds, after = timed(partial(iteration, update, before), budget=1)
        torch.testing.assert_close(after[BEADS // 2][0], expected, rtol=0.01, atol=0.01)
        cells.append(f"{seconds / one:.1f}")
    use_threads(2)
    return [*cells, f"{one / timed(partial(path.step, train), budget=1)[0]:.2f}"]


def main() -> None:
    arguments = parser_for(__doc__, ["ap", "nyt", "imdb", "dblp", "sotu"], [10, 20, 50, 100]).parse_args()
    warnings.filterwarnings("ignore", "Sparse")
    print_header("Corpus", "K", "`path.step` (ms)", "× stored φ", "× torch sparse", "× with two threads")
    for name, train, _ in splits(arguments):
        baselines = Baselines(train)
        for topics in arguments.topics:
            print_row(name, topics, *compare(train, baselines, topics))


if __name__ == "__main__":
    main()
