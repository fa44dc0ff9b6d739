"""Run `fit` and `survey` under torchrun on three hosts, lose one, and resume on two. Compare all with one process.

The hosts are network namespaces on a bridge of their own, each with its own folder, and are removed afterwards.
It needs Linux, root and iproute2. Only the first host has the survey's data; each has a copy of the fit's store.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from scipy.sparse import save_npz

import torchmep
from torchmep.trainers.checkpoint import digest

FIT = "fit data.path=store model.topics=10 svi.sweeps=20 checkpoint_seconds=0.2"
JOBS = {
    "fit": f"{FIT} svi.batch_size=200",
    "large-batches": f"{FIT} svi.batch_size=30000 svi.passes=40",
    "survey": "survey data.path=counts.npz model.topics=10 paths=false",
}
TRIALS = "whole", "c10d", "kill", "cut"
SWITCH = f"torchmep-{os.getpid()}"
PATIENCE = 600  # seconds for a launch


def ip(*arguments: object) -> str:
    return subprocess.run(["ip", *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


@dataclass(frozen=True)
class Host:
    number: int
    folder: Path

    @property
    def name(self) -> str:
        return f"{SWITCH}-{self.number}"

    @property
    def address(self) -> str:
        return f"10.77.0.{self.number + 1}"

    def set_link(self, is_connected: bool) -> None:
        """At the switch, so that the host is not told."""
        ip(
            "-n",
            SWITCH,
            "link",
            "set",
            f"port{self.number}",
            *(["master", "hub"] if is_connected else ["nomaster"]),
        )

    def kill(self) -> None:
        for process in ip("netns", "pids", self.name).split():
            with suppress(ProcessLookupError):
                os.kill(int(process), signal.SIGKILL)

    def start(self, *arguments: object) -> subprocess.Popen:
        with (self.folder / "log").open("w") as log:
            return subprocess.Popen(
                ["ip", "netns", "exec", self.name, sys.executable, "-m", *map(str, arguments)],
                cwd=self.folder,
                env=os.environ | {"GLOO_SOCKET_IFNAME": "eth0", "OMP_NUM_THREADS": "1"},
                stdout=log,
                stderr=log,
            )

    def log(self) -> str:
        return (self.folder / "log").read_text()


@contextmanager
def three_hosts(folder: Path) -> Iterator[list[Host]]:
    hosts = [Host(number, folder / f"host-{number}") for number in range(3)]
    with ExitStack() as undoing:
        for name in SWITCH, *(host.name for host in hosts):
            ip("netns", "add", name)
            undoing.callback(ip, "netns", "delete", name)
        ip("-n", SWITCH, "link", "add", "hub", "up", "type", "bridge")
        for host in hosts:
            undoing.callback(host.kill)
            host.folder.mkdir()
            port = f"port{host.number}"
            ip("-n", SWITCH, "link", "add", port, "up", "type", "veth", "peer", "eth0", "netns", host.name)
            ip("-n", host.name, "address", "add", f"{host.address}/24", "dev", "eth0")
            for device in "lo", "eth0":
                ip("-n", host.name, "link", "set", device, "up")
            host.set_link(True)
        yield hosts


def launch(hosts: list[Host], arguments: list[str], is_c10d: bool = False) -> list[subprocess.Popen]:
    def meeting(rank: int) -> list[str]:
        if not is_c10d:
            return [f"--node-rank={rank}", f"--master-addr={hosts[0].address}"]
        own = [f"--local-addr={hosts[rank].address}", f"--rdzv-conf=is_host={rank == 0}"]
        return ["--rdzv-backend=c10d", f"--rdzv-endpoint={hosts[0].address}:29500", *own]

    # torch.distributed.run is the module behind the torchrun command.
    return [
        host.start(
            "torch.distributed.run", f"--nnodes={len(hosts)}", *meeting(rank), "-m", "torchmep", *arguments
        )
        for rank, host in enumerate(hosts)
    ]


def succeed(hosts: list[Host], processes: list[subprocess.Popen]) -> None:
    for host, process in zip(hosts, processes, strict=True):
        if process.wait(PATIENCE):
            raise RuntimeError(f"host {host.number} failed:\n{host.log()}")


def saved_work(run: Path) -> int:
    """A survey's finished chains, or a fit's steps of SVI."""
    state = torchmep.Checkpoint(run / "checkpoint-model.safetensors").load() or {}
    return state.get("step", 0) + len(list(run.glob("checkpoint-survey/*.safetensors")))


def lose(hosts: list[Host], arguments: list[str], run: Path, fault: Callable[[], None]) -> str:
    """The last host has the fault, in the middle of the work. All that still run must end, and say why."""
    processes = launch(hosts, arguments)
    while (before := saved_work(run)) < 8:
        if processes[0].poll() is not None:
            raise RuntimeError(f"the job ended before the fault:\n{hosts[0].log()}")
        time.sleep(0.05)
    fault()
    start, statuses = time.monotonic(), [process.wait(PATIENCE) for process in processes]
    seconds, after = time.monotonic() - start, saved_work(run)
    if (
        not all(statuses)
        or after < before
        or any("lost another rank" not in host.log() for host in hosts[:2])
    ):
        raise RuntimeError(
            f"the job did not end as it should: {statuses}\n{hosts[0].log()}\n{hosts[1].log()}"
        )
    return f"all ended in {seconds:.0f} s with {after} saved ({before} at the fault); resumed on two"


def outcome(run: Path) -> list[object]:
    tables = [(file.name, file.read_bytes()) for file in sorted(run.glob("*.csv"))]
    return [digest([torchmep.load(run / "model.safetensors")]), *tables]


def trial(hosts: list[Host], job: str, name: str) -> tuple[Path, str]:
    run = hosts[0].folder / f"{job}-{name}"
    arguments = [*JOBS[job].split(), f"hydra.run.dir={run.name}"]
    if name == "alone":
        succeed(hosts[:1], [hosts[0].start("torchmep", *arguments)])
        return run, ""
    if name in ("whole", "c10d"):
        succeed(hosts, launch(hosts, arguments, name == "c10d"))
        return run, "ran on three"
    course = lose(
        hosts, arguments, run, hosts[2].kill if name == "kill" else lambda: hosts[2].set_link(False)
    )
    succeed(hosts[:2], launch(hosts[:2], [arguments[0], f"resume={run.name}"]))
    hosts[2].set_link(True)
    return run, course


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--jobs", nargs="+", default=list(JOBS), choices=JOBS)
    parser.add_argument("--trials", nargs="+", default=TRIALS, choices=TRIALS)
    arguments, are_equal = parser.parse_args(), True
    with tempfile.TemporaryDirectory() as folder, three_hosts(Path(folder)) as hosts:
        save_npz(hosts[0].folder / "counts.npz", torchmep.synthetic(2000, 1000).counts)
        torchmep.prepare(torchmep.synthetic(30_000, 1000, length=20), Path(folder, "store"))
        for host in hosts:
            shutil.copytree(Path(folder, "store"), host.folder / "store")
        print("| Job | Trial | Course | Beside one process |\n|---|---|---|---|", flush=True)
        for job in arguments.jobs:
            alone = outcome(trial(hosts, job, "alone")[0])
            for name in arguments.trials:
                run, course = trial(hosts, job, name)
                are_equal &= (is_equal := outcome(run) == alone)
                print(f"| {job} | {name} | {course} | {'equal' if is_equal else 'DIFFERENT'} |", flush=True)
    sys.exit(not are_equal)


if __name__ == "__main__":
    main()
