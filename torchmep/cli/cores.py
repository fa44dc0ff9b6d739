"""Keep the jobs of a sweep from taking more cores than there are.

Joblib sets each worker's threads itself. Submitit does not, and its local launcher starts every job at once.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock, Timeout


@contextmanager
def fair_share(hydra: Any, threads: int | None) -> Iterator[int | None]:
    """Waits for the job's turn, and gives its number of threads."""
    launcher = hydra.launcher._target_ if hydra.mode.name == "MULTIRUN" else ""
    if "submitit" not in launcher:
        yield threads
        return
    threads = threads or hydra.launcher.cpus_per_task or 1
    os.environ["OMP_NUM_THREADS"] = str(threads)  # for NumPy's BLAS, which is not loaded yet
    if "LocalLauncher" not in launcher:
        yield threads
        return
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
    slot = _free_slot(Path(hydra.sweep.dir) / ".slots", max(1, cores // threads))
    try:
        yield threads
    finally:
        slot.release()


def _free_slot(folder: Path, slots: int) -> Any:
    folder.mkdir(exist_ok=True)
    while True:
        for lock in (FileLock(folder / str(number)) for number in range(slots)):
            with suppress(Timeout):
                lock.acquire(blocking=False)
                return lock
        time.sleep(0.2)
