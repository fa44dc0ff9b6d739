"""Run serial kernels side by side, on as many threads as `torch.set_num_threads` allows."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()


def thread_count() -> int:
    """One inside a worker, so that nested work does not oversubscribe the cores."""
    return 1 if getattr(_worker, "busy", False) else torch.get_num_threads()


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order. No pool outlives the call, so forking stays safe."""
    items = list(items)
    workers = min(thread_count(), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(workers, initializer=lambda: setattr(_worker, "busy", True)) as pool:
        return list(pool.map(function, items))


def spans(size: int, parts: int) -> list[tuple[int, int]]:
    """Cut `range(size)` into at most `parts` non-empty (start, stop) runs of nearly equal length."""
    parts = max(1, min(parts, size))
    return list(pairwise(size * part // parts for part in range(parts + 1))) if size else []
