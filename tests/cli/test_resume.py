import json
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from filelock import FileLock

LONG = ["connect", "model.topics=3", "string=fixed", "string.iterations=300", "checkpoint_seconds=0.05"]


def figures(folder):
    result = json.loads((Path(folder) / "result.json").read_text())
    del result["config"]
    return result


def stopped(folder, number):
    """Start the long run, and signal it once the string has a checkpoint."""
    command = [sys.executable, "-m", "torchmep", *LONG, f"hydra.run.dir={folder}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (Path(folder) / "checkpoint-path.safetensors").exists():
            time.sleep(0.01)
        process.send_signal(number)
        errors = process.stderr.read()
    assert not (Path(folder) / "result.json").exists()
    return process.returncode, errors


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
def test_a_stopped_or_killed_run_resumes_to_the_same_result(cli):
    assert cli(*LONG, "hydra.run.dir=unbroken")[0] == 0

    status, errors = stopped("by hand", signal.SIGINT)
    assert status == 130
    assert cli(*shlex.split(errors.rpartition("torchmep ")[2]))[0] == 0
    assert figures("by hand") == figures("unbroken")

    stopped("killed", signal.SIGKILL)
    status, _, errors = cli(*LONG, "model.eta=0.2", "resume=killed")
    assert status == 2
    assert "model.eta=0.1, not 0.2" in errors
    assert cli(*LONG, "resume=killed", "hydra.run.dir=elsewhere")[0] == 0
    assert figures("elsewhere") == figures("unbroken")


def test_changed_data_is_refused(cli):
    Path("texts.txt").write_text("cat dog\nbank loan\n")
    assert cli("fit", "data.path=texts.txt", "hydra.run.dir=run")[0] == 0
    Path("texts.txt").write_text("cat dog\nbank rate\n")
    status, _, errors = cli("fit", "resume=run")
    assert status == 2
    assert "other data" in errors


def test_a_folder_is_never_shared_or_overwritten(cli):
    assert cli("fit", "data.path=missing", "hydra.run.dir=run")[0] == 2  # a refused run claims nothing
    assert cli("fit", "hydra.run.dir=run")[0] == 0
    before = {path: path.read_bytes() for path in Path("run").rglob("*.*") if path.is_file()}
    assert "already holds a run" in cli("fit", "seed=1", "hydra.run.dir=run")[2]
    with FileLock("run/.lock"):
        assert "another run" in cli("fit", "resume=run")[2]
    assert all(path.read_bytes() == content for path, content in before.items() if path.name != ".lock")
