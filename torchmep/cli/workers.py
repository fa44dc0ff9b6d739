"""Under `torchrun`, rank 0 runs the command and writes its files. The other ranks are its workers.

This module joins them, and parts them again. It imports torch only then.
"""

import os
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlparse

from torchmep.cli.failure import is_expected, one_line
from torchmep.core.errors import InputError

_REMEDY = "set it, start the ranks with torchrun, or unset RANK and WORLD_SIZE to run alone"
_SILENT_SECONDS = 60  # after which a rank counts as lost
_WORK_TIME = timedelta(days=30)  # that a rank may wait for another's work
links: dict[int, Any] = {}  # for each worker, the `Ranks` of it and rank 0; a worker has only its own


def rank() -> int | None:
    """None unless several ranks were started. Slurm's and submitit's tasks are no ranks by themselves."""
    if os.environ.get("WORLD_SIZE", "") in ("", "1") and os.environ.get("RANK", "") in ("", "0"):
        return None
    return _number("RANK", 0, _number("WORLD_SIZE", 1) - 1)


def _variable(name: str) -> str:
    if not os.environ.get(name):
        raise InputError(f"RANK or WORLD_SIZE asks for several ranks, but {name} is not set; {_REMEDY}")
    return os.environ[name]


def _number(name: str, lowest: int, highest: int = 1_000_000) -> int:
    text = _variable(name).strip()
    if not text.isdecimal() or not lowest <= int(text) <= highest:
        raise InputError(f"{name}={text!r} must be a whole number from {lowest} to {highest:,}; {_REMEDY}")
    return int(text)


def _rendezvous() -> str:
    """Checked here, because torch would wait for hours at a place where nobody can come."""
    from urllib.request import url2pathname

    address = os.environ.get("TORCHMEP_RENDEZVOUS") or "env://"
    if address.startswith("env:"):
        _variable("MASTER_ADDR")
        _number("MASTER_PORT", 1, 65535)
    elif address.startswith("file:") and not Path(url2pathname(urlparse(address).path)).parent.is_dir():
        raise InputError(f"the folder of TORCHMEP_RENDEZVOUS={address} does not exist; create it")
    return address


@contextmanager
def joined() -> Iterator[None]:
    address, size, own = _rendezvous(), _number("WORLD_SIZE", 1), rank() or 0
    local_rank = _number("LOCAL_RANK", 0) if os.environ.get("LOCAL_RANK") else 0
    silence = _number("TORCHMEP_TIMEOUT", 2) if os.environ.get("TORCHMEP_TIMEOUT") else _SILENT_SECONDS

    import torch
    import torch.distributed as dist

    from torchmep.trainers.ranks import RankLost, Ranks

    if torch.cuda.is_available():
        torch.cuda.set_device(local_rank % torch.cuda.device_count())
    try:
        dist.init_process_group("gloo", address, timedelta(hours=2), size, own)
        heart = Ranks(True, dist.new_group(timeout=timedelta(seconds=silence)))
        for worker in range(1, size):
            pair = dist.new_group([0, worker], _WORK_TIME)
            if own in (0, worker):
                links[worker] = Ranks(True, pair)
        del pair
    except (RuntimeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"rank {own} cannot join the others at {address} ({cause}); "
            "check MASTER_ADDR, MASTER_PORT, TORCHMEP_RENDEZVOUS and GLOO_SOCKET_IFNAME"
        ) from error
    is_leaving = threading.Event()
    heartbeat = threading.Thread(target=heart.beat, args=[is_leaving], daemon=True)
    heartbeat.start()
    try:
        yield
    except BaseException as error:
        _leave(_reported(error))
    try:
        for link in () if own else links.values():
            link.from_first(None)
    except RankLost:  # after the last use of it
        _leave(0)
    is_leaving.set()
    heartbeat.join()
    for ranks in heart, *links.values():
        ranks.group = None
    dist.destroy_process_group()
    links.clear()


def _reported(error: BaseException) -> int:
    """Say what went wrong, and give the exit status."""
    if isinstance(error, SystemExit):
        return error.code if isinstance(error.code, int) else int(error.code is not None)
    if isinstance(error, KeyboardInterrupt):
        return 130
    if isinstance(error, Exception) and is_expected(error):
        print(f"torchmep: {one_line(error)}", file=sys.stderr)
        return 2
    traceback.print_exception(error)
    return 1


def _leave(status: int) -> NoReturn:
    """At once. Python's own exit would wait for messages that can no longer come."""
    for stream in sys.stdout, sys.stderr:
        with suppress(OSError):
            stream.flush()
    os._exit(status)
