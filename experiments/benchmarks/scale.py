"""Stores: the cost of the commands, a proof on a whole corpus, two ranks beside one, and sorted input.

`commands` makes the planted store in --folder, and `ranks` uses it. `proof` runs `torchmep connect` on IMDB, or on a
store with fewer planted topics than are fitted, so that two fits differ. Any further arguments are its settings.
Linux only. Private memory is the peak of RssAnon, which leaves out mapped files; resident memory counts them.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch.distributed as dist
from common import ALPHA, ETA, FILES, parser_for, print_header, print_row, timed
from scipy.optimize import linear_sum_assignment

import torchmep
from torchmep import Corpus, LDAVariational, SVIConfig
from torchmep.paths.summary import both
from torchmep.trainers.events import Progress

TOPICS = 100
PLANTED = "data.length=200", "data.words=50000", f"data.true_topics={TOPICS}"


class Cost(NamedTuple):
    seconds: float
    private: float  # GB at the peak
    resident: float
    scratch: float  # of nameless files


def measured(*arguments: object) -> Cost:
    start, private, scratch = time.perf_counter(), 0, 0
    process = subprocess.Popen([sys.executable, "-m", "torchmep", *map(str, arguments)], stdout=sys.stderr)
    about = Path(f"/proc/{process.pid}")
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(OSError):  # a file was closed meanwhile
            private = max(
                [private, *map(int, re.findall(r"RssAnon:\s*(\d+)", (about / "status").read_text()))]
            )
            files = [file.stat() for file in (about / "fd").iterdir()]
            scratch = max(
                scratch, sum({file.st_ino: file.st_size for file in files if not file.st_nlink}.values())
            )
        time.sleep(0.2)
    if ended[1]:
        raise RuntimeError(f"torchmep {arguments[0]} failed")
    return Cost(
        time.perf_counter() - start, private * 1024 / 1e9, ended[2].ru_maxrss * 1024 / 1e9, scratch / 1e9
    )


def proof(arguments: Namespace) -> None:
    data, name = arguments.data / FILES["imdb"], "imdb"
    if not arguments.imdb:
        name = f"{arguments.documents}-documents-of-{arguments.length}-from-{arguments.true_topics}"
        data = arguments.folder / name
    run = arguments.folder / f"proof-{name}-{time.strftime('%H%M%S')}"
    if not arguments.imdb and not data.exists():
        planted = (
            f"data.length={arguments.length}",
            "data.words=50000",
            f"data.true_topics={arguments.true_topics}",
        )
        size = f"data.documents={arguments.documents}"
        measured("prepare", *planted, size, f"out={data}", f"hydra.run.dir={run}-prepare")
    settings = f"data.path={data}", f"model.topics={arguments.topics}", *arguments.settings
    cost = measured("connect", *settings, f"hydra.run.dir={run}")
    result, saved = json.loads((run / "result.json").read_text()), run / "path.safetensors"
    fitted, beads = (
        max(file.stat().st_mtime for file in (run / "fits").iterdir()),
        torchmep.load(saved).path.models,
    )
    costs = np.divide(result["end_perplexities"], result["fit_perplexities"]) - 1
    figures = {
        "Corpus": f"{name}, K = {arguments.topics}",
        "Documents proved": f"{result['string_documents']:,}",
        "Verdict": result["verdict"] + ", sampled" * (not result["certified"]),
        "Bound, and the straight line's": both(
            [result["barrier_per_token"], result["line_barrier_per_token"]], ".5f"
        ),
        "Tokens in which the ends differ": f"{beads[0].shift(beads[-1]):.1%}",
        "Tokens that relaxing moved": both(result["end_shifts"], ".1%"),
        "Its cost in perplexity": both(costs, "+.2%"),
        "Beads, and their updates": both([result["beads"], result["bead_updates"]], ","),
        "Seconds: the command, and the path": both([cost.seconds, saved.stat().st_mtime - fitted], ".0f"),
        "Peak GB: resident, and private": both([cost.resident, cost.private], ".2f"),
        "Disk GB: scratch, and the saved path": both([cost.scratch, saved.stat().st_size / 1e9], ".2f"),
    }
    print_header("Figure", "Value")
    for row in figures.items():
        print_row(*row)


def commands(arguments: Namespace) -> None:
    store, runs = arguments.store, arguments.folder / f"runs-{arguments.documents}"
    print_header("Documents", "Command", "Seconds", "Private memory (GB)", "Result")
    for command in "prepare", "fit":
        settings = f"data.path={store}", f"model.topics={TOPICS}"
        if command == "prepare":
            settings = *PLANTED, f"data.documents={arguments.documents}", f"out={store}"
        seconds, memory, *_ = measured(command, *settings, f"hydra.run.dir={runs / command}")
        if command == "prepare":
            outcome = f"{sum(file.stat().st_size for file in store.iterdir()) / 1e9:.2f} GB on disk"
        else:
            topics = torchmep.load(runs / command / "model.safetensors").word_probabilities()
            overlaps = np.sqrt(Corpus.read(store).true_topics) @ np.sqrt(topics).T
            paired = overlaps[linear_sum_assignment(overlaps, maximize=True)]
            outcome = f"overlap with the planted topics: {paired.min():.3f} at worst, {paired.mean():.3f} on average"
        print_row(f"{arguments.documents:,}", command, f"{seconds:.0f}", f"{memory:.2f}", outcome)


def timed_fit(train: Corpus, **settings: object) -> tuple[float, float, LDAVariational]:
    """The seconds of the whole fit and of its pass of SVI, and the model."""
    ticks = {"collapsed sweeps": time.perf_counter()}

    def tick(event: object) -> None:
        if isinstance(event, Progress):
            ticks[event.stage] = time.perf_counter()

    seconds, model = timed(
        lambda: torchmep.fit(train, TOPICS, alpha=ALPHA, eta=ETA, callbacks=[tick], **settings)
    )
    return seconds, ticks.get("SVI", np.nan) - ticks["collapsed sweeps"], model


def one_rank(arguments: Namespace) -> None:
    dist.init_process_group(
        "gloo",
        os.environ["TORCHMEP_RENDEZVOUS"],
        world_size=int(os.environ["WORLD_SIZE"]),
        rank=int(os.environ["RANK"]),
    )
    train, heldout = Corpus.read(arguments.store).split(0.1)
    torchmep.fit(train.take(slice(50)), TOPICS)
    _, seconds, model = timed_fit(train, distributed=True)
    if not dist.get_rank():
        print(seconds, model.perplexity(heldout.resident(1_000_000)))
    dist.destroy_process_group()


def ranks(arguments: Namespace) -> None:
    print_header("Ranks of one thread", "A pass of SVI (s)", "Perplexity")
    for size in 1, 2:
        with tempfile.TemporaryDirectory() as folder:
            shared = {"WORLD_SIZE": str(size), "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
            shared = os.environ | shared | {"TORCHMEP_RENDEZVOUS": Path(folder, "meeting").as_uri()}
            processes = [
                subprocess.Popen(
                    [sys.executable, *sys.argv], env=shared | {"RANK": str(rank)}, stdout=subprocess.PIPE
                )
                for rank in range(size)
            ]
            seconds, perplexity = map(
                float, b"".join(process.communicate()[0] for process in processes).split()
            )
        print_row(size, f"{seconds:.1f}", f"{perplexity:,.1f}")


def order(_: Namespace) -> None:
    train, heldout = torchmep.state_of_the_union().split(0.1)
    print_header("State of the Union, K = 20", "Default", "`svi=hoffman`, one pass")
    for name, rows in (
        ("by date", train.metadata.year.argsort()),
        ("shuffled", np.random.default_rng(0).permutation(len(train))),
    ):
        with tempfile.TemporaryDirectory() as folder:
            store = torchmep.prepare(train.take(rows), Path(folder, "store"))
            scores = (
                [torchmep.fit(store, 20, svi=svi, seed=seed).perplexity(heldout) for seed in range(5)]
                for svi in (None, SVIConfig(start="random", passes=1))
            )
            print_row(name, *(f"{np.mean(each):,.0f} ± {np.std(each, ddof=1):.0f}" for each in scores))


def main() -> None:
    parts = {"commands": commands, "proof": proof, "ranks": ranks, "order": order}
    parser = parser_for(__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--folder", type=Path, default=Path("outputs/scale"))
    parser.add_argument("--documents", type=int, default=2_000_000)
    parser.add_argument("--imdb", action="store_true")
    parser.add_argument("--length", type=int, default=200)
    parser.add_argument("--topics", type=int, default=TOPICS)
    parser.add_argument("--true-topics", type=int, default=90)
    parser.add_argument("settings", nargs="*")
    arguments = parser.parse_intermixed_args()
    arguments.store = arguments.folder / f"planted-{arguments.documents}"
    (one_rank if "RANK" in os.environ else parts[arguments.part])(arguments)


if __name__ == "__main__":
    main()
