"""Room for tensors: in memory up to a budget, and past it in files that are mapped into memory.

A tensor on disk is a tensor like any other, so no result depends on the budget. The files have no names, so the
system removes them however the process ends. A copy made by `copy_of` takes its room where the original did.
"""

import math
import mmap
import os
import shutil
import tempfile
import threading
import time
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import psutil
import torch
from numpy.typing import NDArray
from torch import Tensor

from torchmep.core.errors import InputError
from torchmep.core.files import FilePath

STREAMING_BUDGET = 5e8  # bytes. The system keeps the files in whatever memory is idle, so more gains little
_MAPPED_SHARE = 0.25  # of the budget, for the pages of the files that are in use
_LEAST_MAPPED = 1 << 26
_SMALL = 1 << 12  # bytes; a smaller tensor is left to torch
_HUGE_PAGE = 1 << 21
_PIECE = 1 << 18  # numbers
_WATCH_SECONDS = 0.02

Module = TypeVar("Module", bound=torch.nn.Module)
Buffer = NDArray[np.uint8]
_owners: dict[int, "Scratch"] = {}  # by a tensor's address
if hasattr(os, "register_at_fork"):  # a child shares the files, and must not reuse a part of them
    os.register_at_fork(after_in_child=_owners.clear)


def _default_folder() -> Path:
    """Many systems keep /tmp in memory, and none /var/tmp."""
    is_usable = "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK)
    return Path("/var/tmp" if is_usable else tempfile.gettempdir())


class Scratch:
    """Lends out tensors. Until it is closed, it keeps the room of those that are dropped for the next."""

    def __init__(self, budget: float = STREAMING_BUDGET, folder: FilePath | None = None) -> None:
        self.budget = budget
        self.folder = _default_folder() if folder is None else Path(folder).expanduser()
        self.in_memory = 0  # bytes, idle ones too
        self._idle: defaultdict[tuple[bool, int], list[Buffer]] = defaultdict(list)  # by (on disk, bytes)
        self._filed: Counter[int] = Counter()  # buffers of each size
        self._maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
        self._watcher: threading.Thread | None = None
        self._lock = threading.Lock()
        self._is_closed = False

    def overflow(self, size: float) -> float:
        """How many of so many bytes would go to disk."""
        return max(0.0, size - self.budget * (1 - _MAPPED_SHARE))

    def has_disk(self, size: float) -> bool:
        return os.access(self.folder, os.W_OK) and size <= shutil.disk_usage(self.folder).free

    def require_disk(self, size: float) -> None:
        remedy = "free some, name another folder in string.scratch, raise string.memory, or set string.sample"
        if not os.access(self.folder, os.W_OK) or not self.folder.is_dir():
            raise InputError(f"{self.folder} is no folder that can hold the beads; set string.scratch to one")
        if size > (free := shutil.disk_usage(self.folder).free):
            raise InputError(
                f"the beads need about {size / 1e9:,.1f} GB of disk and {free / 1e9:,.1f} GB is free "
                f"in {self.folder}; {remedy}"
            )

    def empty(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        size = math.prod(shape) * dtype.itemsize
        if size < _SMALL:
            return torch.empty(tuple(shape), dtype=dtype)
        with self._lock:
            idle = self._idle[False, size]
            if not idle and not self.overflow(self.in_memory + size):
                self.in_memory += size
                buffer = np.empty(size + 64, np.uint8)
                idle.append(buffer[-buffer.ctypes.data % 64 :][:size])
            if not idle and not (idle := self._idle[True, size]):
                idle += self._new_file(size)
            buffer = idle.pop()
            loan = buffer[:]
            tensor = torch.frombuffer(loan, dtype=dtype).view(tuple(shape))
            _owners[tensor.data_ptr()] = self
        weakref.finalize(loan, self._take_back, tensor.data_ptr(), buffer, idle).atexit = False
        return tensor

    def holding(self, tensor: Tensor) -> Tensor:
        """The tensor, moved here unless it is here already, or is a view or not on the CPU."""
        is_whole = tensor.is_cpu and tensor.layout == torch.strided and tensor.is_contiguous()
        if not is_whole or tensor.untyped_storage().nbytes() != tensor.nbytes or scratch_of(tensor) is self:
            return tensor
        return self.empty(tensor.shape, tensor.dtype).copy_(tensor)

    def housing(self, module: Module) -> Module:
        """The module, with its parameters moved here."""
        for parameter in module.parameters():
            parameter.data = self.holding(parameter.data)
        return module

    def close(self) -> None:
        """Give the system all that is idle, from now on. What is lent out stays valid."""
        with self._lock:
            self._is_closed = True
            self._filed.clear()
            for (is_on_disk, size), idle in self._idle.items():
                while idle:
                    idle.pop()
                    self.in_memory -= 0 if is_on_disk else size

    def _take_back(self, address: int, buffer: Buffer, idle: list[Buffer]) -> None:
        """Any thread may get here at any time, so it takes no lock."""
        _owners.pop(address, None)
        if not self._is_closed:
            idle.append(buffer)
        elif idle is self._idle[False, buffer.size]:
            self.in_memory -= buffer.size

    def _new_file(self, size: int) -> list[Buffer]:
        """Later files hold more buffers, since each keeps a file descriptor."""
        count = 1 + self._filed[size] // 8
        stride = size + -size % (_HUGE_PAGE if size > _HUGE_PAGE else 64)
        self.require_disk(count * stride)
        with tempfile.TemporaryFile(dir=self.folder) as file:
            file.truncate(count * stride)
            if hasattr(os, "posix_fallocate"):  # else a disk that fills later would kill the process
                os.posix_fallocate(file.fileno(), 0, count * stride)
            mapped = mmap.mmap(file.fileno(), count * stride)
        self._filed[size] += 0 if self._is_closed else count
        if psutil.LINUX:
            with suppress(OSError):  # where the kernel has huge pages, they spare most of the faults
                mapped.madvise(mmap.MADV_HUGEPAGE)
            self._maps.add(mapped)
            if self._watcher is None:
                self._watcher = threading.Thread(target=self._watch, name="torchmep-scratch", daemon=True)
                self._watcher.start()
        return [np.frombuffer(mapped, np.uint8, size, index * stride) for index in range(count)]

    def _watch(self) -> None:
        """Linux counts a file's pages as the process's own until they are unmapped. That loses no data."""
        process, allowed = psutil.Process(), max(self.budget * _MAPPED_SHARE, _LEAST_MAPPED)
        others = process.memory_info().shared
        while True:
            time.sleep(_WATCH_SECONDS)
            with self._lock:
                if not self._maps:
                    self._watcher = None
                    return
            if process.memory_info().shared - others > allowed:
                self._unmap()
                others = process.memory_info().shared

    def _unmap(self) -> None:
        with self._lock:
            maps: list[Any] = list(self._maps)
        for mapped in maps:
            mapped.madvise(mmap.MADV_DONTNEED)


def scratch_of(tensor: Tensor) -> Scratch | None:
    return _owners.get(tensor.data_ptr()) if tensor.is_cpu and tensor.layout == torch.strided else None


def empty_beside(tensor: Tensor, shape: Sequence[int], dtype: torch.dtype | None = None) -> Tensor:
    """A contiguous tensor on that one's device, and in its scratch if it has one."""
    scratch, dtype = scratch_of(tensor), dtype or tensor.dtype
    return tensor.new_empty(tuple(shape), dtype=dtype) if scratch is None else scratch.empty(shape, dtype)


def copy_of(tensor: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return empty_beside(tensor, tensor.shape, dtype).copy_(tensor)


def in_pieces(*tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """The same few rows of each, so that work on a large tensor needs no large temporary."""
    first = tensors[0]
    if first.numel() <= _PIECE or not first.is_cpu:
        return iter([tensors])
    rows = max(1, _PIECE * len(first) // first.numel())
    return zip(*(tensor.split(rows) for tensor in tensors), strict=True)
