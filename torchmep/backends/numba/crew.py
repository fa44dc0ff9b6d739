"""Threads that share a plan of short tasks without going back to Python, where they would queue for the GIL.

A plan is a list of stages, and a stage begins when the one before it has ended. Each thread runs one kernel, which
takes the next free task until there is none. Helpers then wait a moment for the next job, so that a run of jobs
wakes them once. The caller can do every task alone, and so never depends on a helper that has not begun.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from torchmep.core.jit import inline, kernel
from torchmep.core.threads import in_background, thread_count

TASK = np.dtype([(name, np.int64) for name in ("kind", "number", "start", "stop", "stage_end")])
# Tasks get tickets, which count on from job to job. Counters that change often have a cache line each.
_CLAIMED, _FINISHED, _READY, _END, _SHIFT = 0, 16, 32, 33, 34
_PATIENCE = 500_000  # looks at the counters: about a quarter of a millisecond


class Stage(NamedTuple):
    kind: int
    edges: Sequence[int]  # each task has the items from one edge to the next
    waits: bool = True  # for the stage before it


class Board(NamedTuple):
    counters: NDArray[np.int64]
    tasks: NDArray[Any]


class Crew:
    """`work(board, lingers, *arguments)` is the kernel. Each thread gets its own `arguments()`."""

    def __init__(
        self,
        work: Callable[..., None],
        arguments: Callable[[], tuple[Any, ...]],
        jobs: Mapping[str, Sequence[Stage]],
    ) -> None:
        tasks: list[tuple[int, ...]] = []
        self.jobs, gates = {}, []
        for name, stages in jobs.items():
            first = len(tasks)
            for kind, edges, waits in stages:
                gates += [len(tasks)] * waits
                tasks += [(kind, number, *span, 0) for number, span in enumerate(pairwise(edges))]
            self.jobs[name] = first, len(tasks)
        self.board = Board(np.zeros(48, np.int64), np.array(tasks, TASK))
        self.board.tasks["stage_end"][gates] = [*gates[1:], len(tasks)]
        self.work, self.arguments, self.own = work, arguments, arguments()
        self.most_threads = int(self.board.tasks["number"].max()) + 1
        self.helpers: dict[int, tuple[Future[None], tuple[Any, ...]]] = {}

    def run(self, job: str) -> None:
        if job not in self.jobs:
            return
        _release(self.board, *self.jobs[job])
        for number in range(min(thread_count(), self.most_threads) - 1):
            helper, arguments = self.helpers.get(number) or (None, self.arguments())
            if helper is None or helper.done():
                self.helpers[number] = in_background(self._take_part, True, arguments), arguments
        self._take_part(False, self.own)

    def _take_part(self, lingers: bool, arguments: tuple[Any, ...]) -> None:
        self.work(self.board, lingers, *arguments)
        while self.board.counters[_FINISHED] < self.board.counters[_END]:
            time.sleep(1e-5)  # a thread that has a task may be waiting for this core
            self.work(self.board, lingers, *arguments)


def _counter(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])


@cast(Any, intrinsic)
def _read(typing_context: Any, counters: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, values), "seq_cst", 8)

    return types.int64(counters, types.int64), emit


@cast(Any, intrinsic)
def _replace(typing_context: Any, counters: Any, index: Any, old: Any, new: Any) -> Any:
    """Whether the counter still was `old`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        outcome = builder.cmpxchg(_counter(context, builder, signature, values), *values[2:], "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(counters, types.int64, types.int64, types.int64), emit


@kernel
def _release(board: Board, first: int, stop: int) -> None:
    counters, ticket = board.counters, board.counters[_END]
    counters[_SHIFT], counters[_END] = first - ticket, ticket + stop - first
    _replace(counters, _READY, ticket, ticket + board.tasks[first].stage_end - first)


@inline
def claim(board: Board, lingers: bool) -> int:
    """The next task's place in `board.tasks`, or −1."""
    counters = board.counters
    for _ in range(_PATIENCE):
        ticket = _read(counters, _CLAIMED)
        if ticket < _read(counters, _READY):
            if _replace(counters, _CLAIMED, ticket, ticket + 1):
                return ticket + _read(counters, _SHIFT)
        elif not lingers and _read(counters, _FINISHED) == _read(counters, _END):
            break
    return -1


@inline
def finish(board: Board) -> None:
    """Whoever ends a stage opens the next."""
    counters = board.counters
    # These hold still until this task is counted.
    ready, end, shift = _read(counters, _READY), _read(counters, _END), _read(counters, _SHIFT)
    finished = _read(counters, _FINISHED)
    while not _replace(counters, _FINISHED, finished, finished + 1):
        finished = _read(counters, _FINISHED)
    if finished + 1 == ready < end:
        _replace(counters, _READY, ready, board.tasks[ready + shift].stage_end - shift)
