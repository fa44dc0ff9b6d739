"""`fit`, many chains, `path.step`, `connect` and `survey` on a GPU, through each back end.

Each figure is the best of the runs that start within a second, after one that compiles the kernels.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from common import ALPHA, ETA, parser_for, print_header, print_row, splits, timed

import torchmep
from torchmep.backends.choice import backend_for
from torchmep.models.topic.corpora import counts_of

TOPICS = {"imdb": 100, "dblp": 48}  # and 20 for the others
BEADS, CHAINS, REPEATS = 15, 30, 10


def seconds(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    def finished() -> Any:
        results = [work() for _ in range(repeats)]
        torch.cuda.synchronize()
        return results[-1]

    work()
    torch.cuda.synchronize()
    best, result = timed(finished, budget=1)
    return best / repeats, result


def sweep_seconds(train: torchmep.Corpus, topics: int, backend: str) -> float:
    chains = backend_for(backend, "cuda").chains(counts_of(train), topics, range(CHAINS), "cuda")
    priors = torch.full((CHAINS, topics), ALPHA), torch.full((CHAINS,), ETA)
    numbers = iter(range(1 << 20))
    return seconds(lambda: chains.sweep(next(numbers), *priors, 1.0, momentum=True))[0]


def measure(
    train: torchmep.Corpus, heldout: torchmep.Corpus, topics: int, backend: str, is_whole: bool
) -> list[str]:
    fit = partial(torchmep.fit, train, topics, alpha=ALPHA, eta=ETA, device="cuda", backend=backend)
    (fitting, a), b = seconds(partial(fit, seed=0)), fit(seed=1)
    path = torchmep.StringPath.between(a, torchmep.align(a, b), BEADS)
    cells = [
        f"{fitting:.3f}",
        f"{a.perplexity(heldout):,.0f}",
        f"{1e3 * sweep_seconds(train, topics, backend):.1f}",
        f"{1e3 * seconds(partial(path.step, train), REPEATS)[0]:.2f}",
    ]
    if not is_whole:
        return [*cells, "", "", ""]
    connecting, link = seconds(partial(torchmep.connect, a, b, train))
    surveying, _ = seconds(
        partial(torchmep.survey, train, topics, paths=False, device="cuda", backend=backend)
    )
    return [*cells, f"{connecting:.2f}", f"{link.verdict}, {link.bead_updates:,}", f"{surveying:.2f}"]


def main() -> None:
    parser = parser_for(__doc__, ["nyt", "imdb"])
    parser.add_argument("--backends", nargs="+", default=["triton", "torch"])
    parser.add_argument("--whole", nargs="*", default=["nyt"], help="the corpora to connect and survey too")
    arguments = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    names = "`fit` (s)", "Perplexity", f"Sweep of {CHAINS} chains (ms)", "`path.step` (ms)", "`connect` (s)"
    print_header("Corpus", "K", "Back end", *names, "Verdict, bead updates", "`survey(paths=False)` (s)")
    for name, train, heldout in splits(arguments):
        for topics in arguments.topics or [TOPICS.get(name, 20)]:
            for backend in arguments.backends:
                print_row(
                    name,
                    topics,
                    backend,
                    *measure(train, heldout, topics, backend, name in arguments.whole),
                )


if __name__ == "__main__":
    main()
