"""Time to an equal held-out perplexity: the default fit beside tomotopy, MALLET and text2vec's WarpLDA.

All get the same documents, priors, threads and scorer. WarpLDA can use only one thread, and on a small corpus MALLET
gets the better of one and all. The level is the perplexity of torchmep's default fit, which is timed whole. A peer's
topics are the mean of its samples in the last 30% of its run, and only its sweeps are timed. Its time is interpolated
between the two checkpoints around the level.

A peer is stopped at --cap times torchmep's time, or once it is slower than an earlier peer. Its cell then reads
"over", with how far above the level it still was. `mallet`, `java` and `Rscript` must be on PATH:

    micromamba create -n peers -c conda-forge mallet r-text2vec
"""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from common import ALPHA, ETA, parser_for, print_header, print_row, splits, use_threads
from samplers import PROGRAMS, Point, Task, checkpoints, curve

import torchmep
from torchmep.models.topic.completion import Completion

_SEEDS, _SEED_SECONDS = 3, 2  # further seeds of ours are fitted only while so little time has gone


class Finish(NamedTuple):
    ratio: float  # of the peer's time to ours
    bound: str = ""  # "over " or "under ", where the level was not crossed between two checkpoints
    remark: str = ""

    def __str__(self) -> str:
        return f"{self.bound}{self.ratio:.1f}×" + (f" ({self.remark})" if self.remark else "")


def default_fit(task: Task, scorer: Completion) -> tuple[float, float]:
    """The mean seconds and perplexity."""
    models, times = [], []

    def fit() -> None:
        models.append(torchmep.fit(task.train, task.topics, alpha=ALPHA, eta=ETA, seed=len(models)))

    torchmep.fit(task.train.take(slice(50)), task.topics)  # warms the kernels
    while len(times) < _SEEDS and sum(times) < _SEED_SECONDS:
        times.append(task.seconds(fit))
    return float(np.mean(times)), float(np.mean([scorer.perplexity(model) for model in models]))


def crossing(before: tuple[float, float], after: tuple[float, float]) -> float:
    """Where the line between two (ratio, gap to the level) points has no gap, with the ratios on a log scale."""
    return before[0] * (after[0] / before[0]) ** (before[1] / (before[1] - after[1]))


def race(points: Iterator[Point], scorer: Completion, ours: float, level: float, limit: float) -> Finish:
    before = None
    for point in points:
        ratio, gap = point.seconds / ours, scorer.perplexity(point.model) / level - 1
        if gap <= 0 and before is None:
            return Finish(ratio, "under ", f"{gap:+.1%}")
        if gap <= 0:
            return Finish(crossing(before, (ratio, gap)))
        before = ratio, gap
        if ratio >= limit:
            break
    return Finish(before[0], "over ", f"{before[1]:+.1%}") if before else Finish(limit, "over ", "one sweep")


def threads_to_try(peer: str, task: Task) -> set[int]:
    """On several threads MALLET sleeps 30 ms in every sweep, which is longer than a small corpus takes on one."""
    return {1, task.threads} if peer == "MALLET" and task.train.tokens < 1_000_000 else {task.threads}


def main() -> None:
    parser = parser_for(__doc__, ["ap", "nyt", "sotu", "dblp", "imdb"], [20, 50, 100, 1000])
    parser.add_argument("--peers", nargs="+", default=list(PROGRAMS), choices=PROGRAMS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--cap", type=float, default=12, help="the last checkpoint, in times our time")
    parser.add_argument("--first", type=float, default=1, help="no checkpoint is earlier, likewise")
    parser.add_argument("--samples", type=int, default=20, help="averaged at a checkpoint, at most")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine, with --threads 1")
    arguments = parser.parse_args()
    for program in filter(None, map(PROGRAMS.get, arguments.peers)):
        if not shutil.which(program):
            parser.error(f"{program} is not on PATH; install it, or name other --peers")
    use_threads(arguments.threads)
    print_header("Corpus", "K", "Perplexity", "torchmep (s)", *arguments.peers, "The fastest peer")
    for name, train, heldout in splits(arguments):
        scorer = Completion.of(heldout, train.vocabulary)
        for topics in arguments.topics:
            task = Task(train=train, topics=topics, threads=arguments.threads, is_cpu_time=arguments.cpu_time)
            (ours, level), finishes = default_fit(task, scorer), []
            stops = checkpoints(arguments.first * ours, arguments.cap * ours)
            for peer in arguments.peers:
                tries: list[Finish] = []
                for threads in threads_to_try(peer, task):
                    limit = min([arguments.cap, *(finish.ratio for finish in finishes + tries)])
                    points = curve(peer, replace(task, threads=threads), stops, arguments.samples)
                    tries.append(race(points, scorer, ours, level, limit))
                finishes.append(min(tries))
            fastest = min(finishes)._replace(remark="")
            print_row(name, topics, f"{level:,.0f}", f"{ours:.2f}", *finishes, fastest)


if __name__ == "__main__":
    main()
