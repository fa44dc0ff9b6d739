"""Threads that share a plan of short tasks without going back to Python, where they would queue for the GIL.

A plan is a list of stages, and a stage begins when the one before it has ended. Each thread runs one kernel, which
takes free tasks until there is none. It begins at its own share of a stage, so that it meets the same data again.
Helpers then wait a moment for the next job, so that a run of jobs wakes them once. The caller can do every task alone,
and so never depends on a helper that has not begun.
"""

import ctypes
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from torchmep.core.jit import inline, kernel
from torchmep.core.threads import in_background, thread_count

TASK = np.dtype([(name, np.int64) for name in ("kind", "number", "start", "stop", "stage_end")])
# `_OPEN` holds the open stage's first task, under a number that grows with each stage. `_FINISHED` counts its tasks,
# and has a cache line to itself. `_END` is past the job's last task, or 0 once that is done.
_FINISHED, _OPEN, _END, _THREADS, _YIELD = 0, 16, 17, 18, 19
_TASK_BITS = 20
_LOOKS = 1 << 13  # at the counters, some microseconds' worth; then a thread offers its core to others
_PATIENCE = 32 * _LOOKS
if sys.platform == "win32":
    _yield_core = ctypes.windll.kernel32.SwitchToThread
else:
    _yield_core = ctypes.CDLL(None).sched_yield


class Stage(NamedTuple):
    kind: int
    edges: Sequence[int]  # each task has the items from one edge to the next
    waits: bool = True  # for the stage before it


class Board(NamedTuple):
    counters: NDArray[np.int64]
    tasks: NDArray[Any]
    marks: NDArray[np.int64]  # what was `_OPEN` when each task was last taken


class Workers:
    """`work(board, seat, *arguments)` is the kernel. Each thread gets its own `arguments()`."""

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
        self.board = Board(np.zeros(32, np.int64), np.array(tasks, TASK), np.zeros(len(tasks), np.int64))
        self.board.tasks["stage_end"][gates] = [*gates[1:], len(tasks)]
        self.board.counters[_YIELD] = ctypes.cast(_yield_core, ctypes.c_void_p).value or 0
        self.work, self.arguments, self.own = work, arguments, arguments()
        self.most_threads = int(self.board.tasks["number"].max()) + 1
        self.helpers: dict[int, tuple[Future[None], tuple[Any, ...]]] = {}

    def run(self, job: str) -> None:
        """A job that is not in the plan needs no work."""
        if job not in self.jobs:
            return
        threads = min(thread_count(), self.most_threads)
        _release(self.board, *self.jobs[job], threads)
        for seat in range(1, threads):
            helper, arguments = self.helpers.get(seat) or (None, self.arguments())
            if helper is None or helper.done():
                self.helpers[seat] = in_background(self._take_part, seat, arguments), arguments
        self._take_part(0, self.own)

    def _take_part(self, seat: int, arguments: tuple[Any, ...]) -> None:
        self.work(self.board, seat, *arguments)
        while self.board.counters[_END]:
            time.sleep(1e-4)  # the task that holds the others up is long, or its thread has lost its core
            self.work(self.board, seat, *arguments)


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


@cast(Any, intrinsic)
def _call(typing_context: Any, address: Any) -> Any:
    """A C function without arguments. Its address is data, so that the kernel can be kept on disk."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], ir.FunctionType(ir.IntType(32), []).as_pointer()), [])

    return types.int32(types.int64), emit


@inline
def _open(counters: Any, first: int) -> None:
    before = _read(counters, _OPEN)
    _replace(counters, _OPEN, before, (before >> _TASK_BITS) + 1 << _TASK_BITS | first)


@kernel
def _release(board: Board, first: int, stop: int, threads: int) -> None:
    board.counters[_THREADS], board.counters[_END] = threads, stop
    _open(board.counters, first)


@inline
def claim(board: Board, seat: int) -> int:
    """The next task's place in `board.tasks`, or −1. Seat 0 is the caller's, who does not wait for another job."""
    counters, seen = board.counters, 0
    for look in range(1, _PATIENCE):
        stage = _read(counters, _OPEN)
        if stage != seen:
            first, seen = stage & (1 << _TASK_BITS) - 1, stage
            stop = board.tasks[first].stage_end
            place = first + (stop - first) * seat // counters[_THREADS] % (stop - first)
            for _ in range(first, stop):
                mark = _read(board.marks, place)
                if mark < stage and _replace(board.marks, place, mark, stage):
                    return place
                place = place + 1 if place + 1 < stop else first
        elif seat == 0 and _read(counters, _END) == 0:
            break
        elif look % _LOOKS == 0:
            _call(counters[_YIELD])
    return -1


@inline
def finish(board: Board) -> None:
    """Whoever ends a stage opens the next."""
    counters = board.counters
    first, finished = _read(counters, _OPEN) & (1 << _TASK_BITS) - 1, _read(counters, _FINISHED)
    stop = board.tasks[first].stage_end
    while not _replace(counters, _FINISHED, finished, (finished + 1) % (stop - first)):
        finished = _read(counters, _FINISHED)
    if first + finished + 1 == stop and not _replace(counters, _END, stop, 0):
        _open(counters, stop)
