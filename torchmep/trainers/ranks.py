"""The processes that share a job, over `torch.distributed`."""

import errno
import threading
from contextlib import suppress
from datetime import timedelta
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray
from torch import Tensor

from torchmep.core.errors import InputError
from torchmep.core.storage import Record, from_bytes, to_bytes

_GLANCE = timedelta(seconds=0.5)  # a waiting rank looks up this often, for signals and for the heartbeat
_BEAT_SECONDS = 1.0
_heartbeat_stopped = threading.Event()


class RankLost(ConnectionError):
    """Another process of the job has died, or no longer answers."""


class Ranks:
    """All processes of a group, or this one alone. Every rank must make the same calls."""

    def __init__(self, distributed: bool = False, group: Any = None) -> None:
        if distributed and not dist.is_initialized():
            raise InputError("distributed=True needs torch.distributed.init_process_group() first")
        self.group = group
        # Held until the group has ended, or a thread of Gloo's may be the one to free it. That needs the
        # GIL, which torch 2.6 holds while it waits for those threads.
        self._last_message: tuple[Tensor, ...] = ()
        self.rank, self.size = (dist.get_rank(), dist.get_world_size(group)) if distributed else (0, 1)
        if self.size > 1 and "cpu:" not in (backends := dist.get_backend_config(group)):
            raise InputError(
                f"the process group has no back end for the CPU, only {backends}; "
                'start it with init_process_group("gloo")'
            )

    def share(self, count: int) -> NDArray[np.int64]:
        """This rank's run of the positions up to `count`."""
        longest = -(-count // self.size)
        return np.arange(self.rank * longest, min((self.rank + 1) * longest, count))

    def joined(self, share: Tensor, count: int) -> Tensor:
        """Each rank has the rows of its `share` of a matrix. Gives the whole matrix, on the CPU."""
        parts = torch.zeros(self.size + 1, -(-count // self.size), share.shape[1], dtype=share.dtype)
        parts[-1, : len(share)] = share
        self._talk(dist.all_gather, list(parts[:-1]), parts[-1])
        return parts.flatten(0, 1)[:count]

    def summed(self, own: Tensor) -> Tensor:
        """Of every rank's tensor, which it may overwrite. With several ranks it is on the CPU."""
        if self.size > 1:
            self._talk(dist.all_reduce, own := own.cpu())
        return own

    def from_rank(self, source: int, record: Record | None = None) -> Record:
        """That rank's record, on every rank. Nothing is pickled."""
        if self.size == 1:
            return record or {}
        data = torch.frombuffer(bytearray(to_bytes(record or {})), dtype=torch.uint8)
        size = torch.tensor(len(data))
        self._talk(dist.broadcast, size, source)
        data = data if self.rank == source else data.new_empty(int(size))
        self._talk(dist.broadcast, data, source)
        self._last_message = size, data
        return from_bytes(data.numpy().tobytes())

    def from_first(self, record: Record | None) -> Record:
        return self.from_rank(0, record)

    def beat(self, is_leaving: threading.Event) -> None:
        """For a thread of its own, and a group with a short timeout. Returns once all ranks are leaving.

        A machine that is cut off closes no connection, and a rank may rightly wait hours for another's work.
        So only a missed beat can end those waits.
        """
        self._last_message = (are_leaving,) = (torch.tensor(0),)
        try:
            while not are_leaving:
                are_leaving.fill_(is_leaving.wait(_BEAT_SECONDS))
                dist.all_reduce(are_leaving, dist.ReduceOp.MIN, self.group)
        except RuntimeError:
            _heartbeat_stopped.set()

    def _talk(self, collective: Any, *arguments: Any) -> None:
        lost = RankLost(
            errno.ECONNRESET,
            f"rank {self.rank} lost another rank of the job, which has ended or been cut off",
        )
        try:
            work = collective(*arguments, group=self.group, async_op=True)
            while not work.is_completed():
                is_last_try = _heartbeat_stopped.is_set()
                with suppress(RuntimeError):  # the time is up, or the work failed, which the last wait raises
                    work.wait(_GLANCE)
                if is_last_try and not work.is_completed():
                    raise lost
            work.wait()
        except RuntimeError as error:
            raise lost from error
