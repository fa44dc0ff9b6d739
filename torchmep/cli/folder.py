"""A run's folder: whose it is, and what a resumed run must agree with."""

import json
from pathlib import Path
from typing import Any

from torchmep.errors import InputError

JOB_FILE = "job.json"


def _holds_sweep(folder: Path) -> bool:
    return (folder / "0" / JOB_FILE).exists()


def saved_job(folder: Path) -> dict[str, Any]:
    """The command, overrides and settings of the run in `folder`. Empty if it was killed before it began."""
    if not (folder / JOB_FILE).is_file():
        if folder.is_dir() and all(item.name.startswith(".") for item in folder.iterdir()):
            return {}
        if _holds_sweep(folder):
            raise InputError(f"{folder} holds a sweep; resume one job at a time, as in resume={folder / '0'}")
        raise InputError(f"{folder} holds no run to resume; give the folder that the stopped run printed")
    try:
        return json.loads((folder / JOB_FILE).read_text())
    except ValueError as error:
        raise InputError(f"{folder / JOB_FILE} is damaged ({error}); start a new run") from error


def refuse_used(folder: Path) -> None:
    if _holds_sweep(folder):
        raise InputError(f"{folder} already holds a sweep; name a new folder, or delete that one")
    if (folder / JOB_FILE).exists():
        raise InputError(f"{folder} already holds a run; name a new folder, or go on with resume={folder}")
