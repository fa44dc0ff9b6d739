"""One job of a command: check its settings, claim its folder, run it, and report how it ended."""

import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from torchmep.cli.cores import fair_share
from torchmep.cli.failure import exit_with, one_line
from torchmep.cli.folder import JOB_FILE, refuse_used, saved_job
from torchmep.cli.schema import checked, settings_of
from torchmep.cli.startup import after_imports
from torchmep.errors import InputError, require_same_job
from torchmep.files import write_json

# A resumed run may change these. Files may move too, because their content is compared.
_FREE = ("resume", "threads", "checkpoint_seconds", "data.path")


class Job:
    """What a command needs to know of its run."""

    def __init__(self, command: str, config: Any, folder: Path, overrides: list[str]) -> None:
        self.command, self.config, self.folder = command, config, folder
        self.settings = {key: value for key, value in settings_of(config).items() if key != "resume"}
        self.overrides = [item for item in overrides if not item.startswith("resume=")]
        self.identity = {"command": command} | {k: v for k, v in self.settings.items() if k not in _FREE}
        self.resumed = Path(config.resume).expanduser() if getattr(config, "resume", None) else None
        self.saved = saved_job(self.resumed) if self.resumed else {}
        self.sweep: Path | None = None  # the folder of the sweep that it belongs to

    def claim(self) -> None:
        if self.saved:
            require_same_job(self.saved["identity"], self.identity)
        if self.resumed is None or self.resumed.resolve() != self.folder.resolve():
            refuse_used(self.folder)
            if self.resumed is not None:
                hidden = shutil.ignore_patterns(".*", "result.json")
                shutil.copytree(self.resumed, self.folder, ignore=hidden, dirs_exist_ok=True)
        for pattern in ".*.draft*", ".tmp*":  # half-written when a run was killed
            for draft in self.folder.glob(pattern) if self.saved else ():
                draft.unlink()
        if not self.saved:
            self._write()

    def bind(self, data: str) -> None:
        """Tie the folder to a hash of its data."""
        require_same_job({"data": self.saved.get("data", data)}, {"data": data})
        self._write(data=data)

    def _write(self, **more: str) -> None:
        write_json(self.folder / JOB_FILE, {"identity": self.identity, "overrides": self.overrides, **more})

    def finish(self, results: dict[str, Any], lines: list[str]) -> None:
        versions = {name: version(name) for name in ("torchmep", "torch", "numpy", "numba")}
        versions["python"] = sys.version.split()[0]
        about = {"command": self.command, "config": asdict(self.config), "versions": versions}
        write_json(self.folder / "result.json", results | about)
        (self.folder / "error.txt").unlink(missing_ok=True)
        print("\n".join([*lines, f"Files: {self.folder}"]), flush=True)

    def main_settings(self) -> dict[str, Any]:
        """The few that say which run this is. TensorBoard's table shows only five columns at first."""
        typed = dict(item.lstrip("+").partition("=")[::2] for item in self.overrides)
        keys = [f"model.{key}" for key in ("topics", "components") if self.config.model.uses(key)]
        keys += ["seed"] if "seed" in self.settings else []
        chosen = {key: self.settings.get(key, typed.get(key)) for key in (*keys, *typed)}
        return {key: value for key, value in chosen.items() if key != "data.path"} | {
            "data": self.config.data.path or self.config.data.name
        }

    def resume_command(self) -> str:
        return shlex.join(["torchmep", self.command, f"resume={self.folder}"])


def run_job(composed: DictConfig) -> None:
    hydra = HydraConfig.get()
    command, folder = hydra.job.name, Path(hydra.runtime.output_dir)
    try:
        config = checked(composed, command)
        if command == "summarize":  # it writes into the sweep's folder, and has none of its own
            import_module("torchmep.cli.commands.summarize").run(config)
            return
        job = Job(command, config, folder, list(hydra.overrides.task))
        job.sweep = Path(hydra.sweep.dir) if hydra.mode == RunMode.MULTIRUN else None
        with _owning(job), fair_share(hydra, job.config.threads) as threads:
            job.claim()
            _run(job, import_module(f"torchmep.cli.commands.{command}").run, threads)
    except BrokenPipeError:  # as in `torchmep fit | head`
        sys.exit(141)
    except Exception as error:
        if hydra.mode == RunMode.RUN:
            if isinstance(error, InputError | OSError):  # exit here, before Hydra adds a line of its own
                exit_with(error)
            raise
        # A sweep must go on, and Hydra would show only its first failure.
        with suppress(OSError):
            (folder / "error.txt").write_text(one_line(error) + "\n", encoding="utf-8")
        print(f"torchmep: job {hydra.job.num}: {one_line(error)}", file=sys.stderr)
        vars(error)["reported"] = True
        raise


@contextmanager
def _owning(job: Job) -> Iterator[None]:
    lock = FileLock(job.folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is using {job.folder}; wait for it, or name another folder") from None
    try:
        yield
    finally:
        lock.release()


def _run(job: Job, command: Callable[[Job], None], threads: int | None) -> None:
    from torchmep.devices import usable_device
    from torchmep.kernels.jit import announcing_compilation
    from torchmep.kernels.threads import using_threads
    from torchmep.trainers.ranks import RankLost

    after_imports()
    try:
        usable_device(job.config.device)
        with using_threads(threads), announcing_compilation():
            command(job)
    except InputError:
        if job.resumed is None and not any(job.folder.rglob("*.safetensors")):  # nothing to keep
            (job.folder / JOB_FILE).unlink()
        raise
    except RankLost as error:
        error.strerror = f"{error.strerror}. To go on, launch again: {job.resume_command()}"
        raise
    except KeyboardInterrupt:
        if hasattr(job.config, "resume"):
            print(f"\nStopped. To go on: {job.resume_command()}", file=sys.stderr)
        raise
