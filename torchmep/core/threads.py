"""Run serial kernels side by side, on as many threads as `torch.set_num_threads` allows."""

import ctypes
import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")
_OMP_PAUSE_SOFT = 1


def thread_count() -> int:
    """One inside a worker, so that nested work does not oversubscribe the cores."""
    return torch.get_num_threads()


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """None leaves the number as it is."""
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@functools.cache
def _pool(workers: int) -> ThreadPoolExecutor:
    all_started = threading.Barrier(workers)

    def make_serial(_: int) -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, which would undo the next line
        torch.set_num_threads(1)
        all_started.wait()

    pool = ThreadPoolExecutor(workers, "torchmep")
    list(pool.map(make_serial, range(workers)))
    torch.set_num_threads(workers)  # the setting is per thread, but also the default for new threads
    return pool


@functools.cache
def _openmp_pause() -> Callable[[int], int] | None:
    """The call that ends OpenMP's idle threads, if the runtime in this build of torch has it."""
    return getattr(ctypes.CDLL(torch._C.__file__), "omp_pause_resource_all", None)


def _before_fork() -> None:
    """A child inherits pools but not their threads, and GNU OpenMP would wait for those for ever."""
    if pause := _openmp_pause():
        pause(_OMP_PAUSE_SOFT)


def _in_forked_child() -> None:
    _pool.cache_clear()
    if not _openmp_pause():
        torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_forked_child)


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order."""
    items = list(items)
    if min(thread_count(), len(items)) <= 1:
        return [function(item) for item in items]
    return list(_pool(thread_count()).map(function, items))


def in_background(function: Callable[..., Result], *arguments: Any) -> Future[Result]:
    return _pool(thread_count()).submit(function, *arguments)


def spans(size: int, parts: int) -> list[tuple[int, int]]:
    """Cut `range(size)` into at most `parts` non-empty (start, stop) runs of nearly equal length."""
    parts = max(1, min(parts, size))
    return list(pairwise(size * part // parts for part in range(parts + 1))) if size else []
