"""Run serial kernels side by side, on as many threads as `torch.set_num_threads` allows."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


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


if hasattr(os, "register_at_fork"):  # a forked child inherits the pool but not its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order."""
    items = list(items)
    if min(thread_count(), len(items)) <= 1:
        return [function(item) for item in items]
    return list(_pool(thread_count()).map(function, items))


def spans(size: int, parts: int) -> list[tuple[int, int]]:
    """Cut `range(size)` into at most `parts` non-empty (start, stop) runs of nearly equal length."""
    parts = max(1, min(parts, size))
    return list(pairwise(size * part // parts for part in range(parts + 1))) if size else []
