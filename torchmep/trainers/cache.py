"""Finished work is kept in files, so that a resumed run, or another job of a sweep, does not repeat it."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from torchmep.core.errors import require_same_job
from torchmep.core.storage import Record, read_record, write_record


@dataclass(frozen=True)
class Cache:
    folder: Path | None = None  # with none, it only computes
    job: Record | None = None  # what the work depends on, where the folder's owner does not check that
    is_shared: bool = False  # with other processes, which then wait for work that is being done

    def within(self, name: str) -> "Cache":
        return replace(self, folder=self.folder and self.folder / name)

    def has(self, name: str) -> bool:
        return self.folder is not None and (self.folder / f"{name}.safetensors").exists()

    def get(self, name: str, compute: Callable[[], Any], load: Callable[[Path], Any] | None = None) -> Any:
        """`compute` gives a record or, with `load`, anything that has `save`."""
        if self.folder is None:
            return compute()
        file = self.folder / f"{name}.safetensors"
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")) if self.is_shared else nullcontext():
            if file.exists():
                return (load or self._record)(file)
            result = compute()
            if load is None:
                write_record(file, "checkpoint", {"job": self.job, "result": result})
            else:
                result.save(file)
            return result

    def _record(self, file: Path) -> Record:
        saved = read_record(file)[1]
        require_same_job(saved.get("job") or {}, self.job or {})
        return saved["result"]
