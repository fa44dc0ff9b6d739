"""How `fit`, `survey` and `connect` use the cores: measured on two threads, and predicted for 16.

The prediction needs no idle machine. It runs on one thread, times every task that could have run beside another, and
deals those to 16 threads. It leaves out what threads cost each other, in caches and for the GIL, and what torch's own
threads would gain.
"""

import heapq
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest.mock import patch

from common import ALPHA, ETA, parser_for, print_header, print_row, splits, timed, use_threads

import torchmep
from torchmep.backends.numba import workers
from torchmep.core import threads

CORES = 16


class Rehearsal:
    """Stands in for the threads, and adds up the seconds that they would have saved."""

    def __init__(self) -> None:
        self.saved = self.shared = 0.0
        self.is_inside = False

    def count(self) -> int:
        return 1 if self.is_inside else CORES

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        items = list(items)
        if self.is_inside or len(items) < 2:
            return list(map(function, items))
        results, loads, self.is_inside = [], [0.0] * CORES, True
        for item in items:
            start = time.thread_time()
            results.append(function(item))
            heapq.heapreplace(loads, loads[0] + time.thread_time() - start)
        self.saved, self.shared, self.is_inside = (
            self.saved + sum(loads) - max(loads),
            self.shared + sum(loads),
            False,
        )
        return results

    def run(self, team: workers.Workers, job: str) -> None:
        def alone(task: int) -> None:
            end, ends[task] = ends[task], task + 1
            workers._release(team.board, task, task + 1, 1)
            team.work(team.board, 0, *team.own)
            ends[task] = end

        (first, stop), ends = team.jobs.get(job, (0, 0)), team.board.tasks["stage_end"]
        while first < stop:
            self.map(alone, range(first, first := int(ends[first])))

    def predict(self, work: Callable[[], Any]) -> tuple[float, float]:
        """The serial share, and the speed-up."""
        real = {"thread_map": threads.thread_map, "thread_count": threads.thread_count}
        with ExitStack() as patches:
            patches.enter_context(patch.object(workers.Workers, "run", lambda team, job: self.run(team, job)))
            for module in list(sys.modules.values()):
                for name, stand_in in ("thread_map", self.map), ("thread_count", self.count):
                    if module is not threads and getattr(module, "__dict__", {}).get(name) is real[name]:
                        patches.enter_context(patch.object(module, name, stand_in))
            start = time.thread_time()
            work()
            seconds = time.thread_time() - start
        return 1 - self.shared / seconds, seconds / (seconds - self.saved)


def main() -> None:
    parser = parser_for(__doc__, ["nyt"], [20, 100])
    parser.add_argument("--calls", nargs="+", default=["fit", "survey", "connect"])
    parser.add_argument("--predict-only", action="store_true", help="for a machine that is busy")
    arguments = parser.parse_args()
    print_header(
        "Corpus", "K", "Call", "One thread (s)", "Times as fast on two", "Serial", f"Predicted on {CORES}"
    )
    for corpus, train, _ in splits(arguments):
        for topics in arguments.topics:
            use_threads(1)
            fit = partial(torchmep.fit, train, topics, alpha=ALPHA, eta=ETA)
            ends = [fit(seed=seed) for seed in range(1 + ("connect" in arguments.calls))]
            calls = {
                "fit": fit,
                "survey": partial(torchmep.survey, train, topics, paths=False),
                "connect": partial(torchmep.connect, ends[0], ends[-1], train),
            }
            for name in arguments.calls:
                use_threads(1)
                serial, gain = Rehearsal().predict(calls[name])
                measured = "–", "–"
                if not arguments.predict_only:
                    one = timed(calls[name], 3)[0]
                    use_threads(2)
                    measured = f"{one:.2f}", f"{one / timed(calls[name], 3)[0]:.2f}"
                print_row(corpus, topics, name, *measured, f"{serial:.1%}", f"{gain:.1f}")


if __name__ == "__main__":
    main()
