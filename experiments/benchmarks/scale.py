"""Stores: the cost of the commands, a pass beside gensim's `LdaMulticore`, two ranks beside one, and sorted input.

`commands` makes the planted store in --folder, and `gensim` and `ranks` use it. Linux only: private memory is
the peak of RssAnon, read five times a second. It leaves out the store's pages, which the system shares and frees.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch.distributed as dist
from common import ALPHA, ETA, FILES, parser_for, print_header, print_row, timed
from scipy.optimize import linear_sum_assignment

import torchmep
from torchmep import Corpus, LDAVariational, SVIConfig
from torchmep.trainers.events import Progress

TOPICS = 100
PLANTED = "data.length=200", "data.words=50000", f"data.true_topics={TOPICS}"


def measured(*arguments: object) -> tuple[float, float]:
    """A command's seconds, and its peak of private memory in GB."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(
        [sys.executable, "-m", "torchmep", *map(str, arguments)], stdout=sys.stderr
    ) as process:
        while process.poll() is None:
            found = re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max([peak, *map(int, found)])
            time.sleep(0.2)
    if process.returncode:
        raise RuntimeError(f"torchmep {arguments[0]} failed")
    return time.perf_counter() - start, peak * 1024 / 1e9


def commands(arguments: Namespace) -> None:
    store, runs = arguments.store, arguments.folder / f"runs-{arguments.documents}"
    print_header("Documents", "Command", "Seconds", "Private memory (GB)", "Result")
    for command in "prepare", "fit", "connect":
        settings = f"data.path={store}", f"model.topics={TOPICS}"
        if command == "prepare":
            settings = *PLANTED, f"data.documents={arguments.documents}", f"out={store}"
        seconds, memory = measured(command, *settings, f"hydra.run.dir={runs / command}")
        result = json.loads((runs / command / "result.json").read_text())
        if command == "prepare":
            outcome = f"{sum(file.stat().st_size for file in store.iterdir()) / 1e9:.2f} GB on disk"
        elif command == "fit":
            topics = torchmep.load(runs / command / "model.safetensors").word_probabilities()
            overlaps = np.sqrt(Corpus.read(store).true_topics) @ np.sqrt(topics).T
            paired = overlaps[linear_sum_assignment(overlaps, maximize=True)]
            outcome = f"overlap with the planted topics: {paired.min():.3f} at worst, {paired.mean():.3f} on average"
        else:
            outcome = f"`{result['verdict']}` on {result['string_documents']:,} documents"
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


class BagsOfWords:
    """A store as gensim streams a corpus."""

    def __init__(self, store: Corpus) -> None:
        self.store = store

    def __len__(self) -> int:
        return len(self.store)

    def __iter__(self) -> Iterator[list[tuple[int, int]]]:
        for block in self.store.blocks():
            pairs = list(zip(block.counts.indices.tolist(), block.counts.data.tolist(), strict=True))
            yield from map(pairs.__getitem__, map(slice, block.counts.indptr[:-1], block.counts.indptr[1:]))


def beside_gensim(arguments: Namespace) -> None:
    from gensim.models import LdaMulticore
    from threadpoolctl import threadpool_limits

    imdb = arguments.folder / "imdb"
    if not imdb.exists():
        torchmep.prepare(arguments.data / FILES["imdb"], imdb)
    print_header("Corpus", "Fit", "Documents a second", "Times as fast", "Perplexity")
    for name, store in ("IMDB", imdb), (f"planted, {arguments.documents:,}", arguments.store):
        train, heldout = Corpus.read(store).split(0.1)
        heldout = heldout.resident(1_000_000)
        torchmep.fit(train.take(slice(50)), TOPICS)  # warms the kernels
        whole, one_pass, model = timed_fit(train)
        _, cold, textbook = timed_fit(
            train, svi=SVIConfig(start="random", passes=1, batch_size=2000, delay=1, forgetting=0.5)
        )
        start = time.perf_counter()
        with threadpool_limits(1):  # its workers are processes
            words = dict(enumerate(train.vocabulary))
            peer = LdaMulticore(
                BagsOfWords(train),
                TOPICS,
                words,
                os.cpu_count(),
                alpha=ALPHA,
                eta=ETA,
                eval_every=None,
                random_state=0,
            )
        slow = time.perf_counter() - start
        for fit, seconds, result in (
            ("`LdaMulticore`, one pass", slow, LDAVariational.from_gensim(peer)),
            ("one pass from a random start", cold, textbook),
            ("the default's pass", one_pass, model),
            ("the default, with its start", whole, model),
        ):
            print_row(
                name,
                fit,
                f"{len(train) / seconds:,.0f}",
                f"{slow / seconds:.1f}",
                f"{result.perplexity(heldout):,.0f}",
            )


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
    parts = {"commands": commands, "gensim": beside_gensim, "ranks": ranks, "order": order}
    parser = parser_for(__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--folder", type=Path, default=Path("outputs/scale"))
    parser.add_argument("--documents", type=int, default=2_000_000)
    arguments = parser.parse_args()
    arguments.store = arguments.folder / f"planted-{arguments.documents}"
    (one_rank if "RANK" in os.environ else parts[arguments.part])(arguments)


if __name__ == "__main__":
    main()
