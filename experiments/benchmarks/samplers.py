"""Other tools' Gibbs samplers behind one interface, and their averaged topics against time.

Only their sweeps are timed: not the start of Java or R, the loading of documents, the first random topics,
or the reading out of samples.
"""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import psutil
import tomotopy
from common import ALPHA, ETA

from torchmep import Corpus, LDAVariational

AVERAGED_SHARE = 0.3  # the last part of a run, as in torchmep
PROGRAMS = {"tomotopy": None, "MALLET": "mallet", "WarpLDA": "Rscript"}
_DRIVERS = Path(__file__).parent / "peers"


@dataclass(frozen=True, kw_only=True)
class Task:
    train: Corpus
    topics: int
    threads: int
    seed: int = 0
    is_cpu_time: bool = False

    def seconds(self, work: Callable[[], Any], process: int | None = None) -> float:
        def clock() -> float:
            if not self.is_cpu_time:
                return time.perf_counter()
            return sum(psutil.Process(process).cpu_times()[:2]) if process else time.process_time()

        start = clock()
        work()
        return clock() - start


class Sampler(Protocol):
    def sweep(self, times: int) -> float:
        """Returns the seconds."""

    def add_sample(self) -> None: ...

    def take_sums(self) -> np.ndarray:
        """(topics, words), of the samples added since the last call."""


class Tomotopy:
    def __init__(self, task: Task) -> None:
        self.task, words = task, np.array(task.train.vocabulary, object)
        self.model = tomotopy.LDAModel(k=task.topics, alpha=ALPHA, eta=ETA, seed=task.seed)
        self.model.optim_interval = 0  # keeps the priors
        for document in np.split(*_tokens_and_ends(task.train))[:-1]:
            self.model.add_doc(words[document].tolist())
        self._train(0)
        # Each call sets its workers up again, which an unbroken run would do once.
        self.set_up = min(task.seconds(partial(self._train, 0)) for _ in range(3))
        column = {word: index for index, word in enumerate(words)}
        self.columns = [column[word] for word in self.model.used_vocabs]
        self.sums = np.zeros((task.topics, len(self.columns)), np.float32)

    def _train(self, times: int) -> None:
        self.model.train(times, workers=self.task.threads)

    def sweep(self, times: int) -> float:
        return self.task.seconds(partial(self._train, times)) - self.set_up

    def add_sample(self) -> None:
        for topic, row in enumerate(self.sums):
            row += np.rint(self.model.get_topic_word_dist(topic, normalize=False) - ETA)

    def take_sums(self) -> np.ndarray:
        sums = np.zeros((self.task.topics, len(self.task.train.vocabulary)), np.float32)
        sums[:, self.columns], self.sums[:] = self.sums, 0
        return sums


class Driven:
    """A program in peers/. Its arguments are a folder, K, α, η, the threads and the seed.

    It reads the file `tokens`: D, V, each document's length, and each token's word. It prints "ready" whenever it
    waits for an order: "sweep N", "add" a sample to its sums, or "write" those to `sums`, by words, and clear them.
    All numbers in files have 32 bits.
    """

    def __init__(self, task: Task, process: subprocess.Popen, folder: Path) -> None:
        self.task, self.process, self.folder = task, process, folder
        self._wait()

    def _wait(self) -> None:
        if self.process.stdout.readline().strip() != "ready":
            raise RuntimeError(f"{self.process.args[0]} failed; its own message is above")

    def _order(self, *words: object) -> None:
        print(*words, file=self.process.stdin, flush=True)
        self._wait()

    def sweep(self, times: int) -> float:
        return self.task.seconds(partial(self._order, "sweep", times), self.process.pid)

    def add_sample(self) -> None:
        self._order("add")

    def take_sums(self) -> np.ndarray:
        self._order("write")
        return np.fromfile(self.folder / "sums", np.int32).reshape(-1, self.task.topics).T


def _tokens_and_ends(corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Every token's word, and where each document that has any ends."""
    lengths = np.asarray(corpus.counts.sum(axis=1)).ravel()
    return np.repeat(corpus.counts.indices, corpus.counts.data), lengths[lengths > 0].cumsum()


def _command(name: str) -> list[Any]:
    if name == "WarpLDA":
        return ["Rscript", _DRIVERS / "warplda.R"]
    home = Path(shutil.which("mallet")).resolve().parents[1]
    classes = os.pathsep.join([str(home / "class"), str(home / "lib" / "mallet-deps.jar")])
    return ["java", "-cp", classes, _DRIVERS / "Mallet.java"]


@contextmanager
def started(name: str, task: Task) -> Iterator[Sampler]:
    if name == "tomotopy":
        yield Tomotopy(task)
        return
    with tempfile.TemporaryDirectory() as folder:
        tokens, ends = _tokens_and_ends(task.train)
        parts = [len(ends), len(task.train.vocabulary)], np.diff(ends, prepend=0), tokens
        np.concatenate(parts).astype(np.int32).tofile(Path(folder, "tokens"))
        arguments = [*_command(name), folder, task.topics, ALPHA, ETA, task.threads, task.seed]
        with subprocess.Popen(
            list(map(str, arguments)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process:
            yield Driven(task, process, Path(folder))


class Point(NamedTuple):
    seconds: float
    model: LDAVariational


def checkpoints(first: float, last: float) -> list[float]:
    """Seconds up to `last`, such that the averaged part of the run to each begins at the one before."""
    return [*checkpoints(first, last * (1 - AVERAGED_SHARE)), last] if last >= first else []


def curve(name: str, task: Task, stops: Sequence[float], samples: int = 20) -> Iterator[Point]:
    """One run. At each of the `checkpoints`, the mean of that many evenly spaced samples, or of every sweep's."""
    with started(name, task) as sampler:
        seconds, sweeps = sampler.sweep(1), 1
        for stop in stops:
            added, begin = 0, stop * (1 - AVERAGED_SHARE)
            for due in np.linspace(begin, stop, samples + 1):
                is_new = seconds < due
                while seconds < due:
                    # Half of the way at a time, since the pace changes as the topics form.
                    times = max(1, round((due - seconds) * sweeps / max(seconds, 0.01) / 2))
                    seconds, sweeps = seconds + sampler.sweep(times), sweeps + times
                if is_new and due > begin:
                    sampler.add_sample()
                    added += 1
            if added:
                yield Point(seconds, _model_of(sampler.take_sums() / added, task.train))


def _model_of(counts: np.ndarray, train: Corpus) -> LDAVariational:
    if not np.allclose(counts.sum(0), np.asarray(train.counts.sum(axis=0)).ravel(), rtol=1e-3):
        raise RuntimeError("the peer's counts do not add up to the corpus's")
    lam = np.ascontiguousarray(counts + ETA, np.float32)
    return LDAVariational(lam, alpha=ALPHA, eta=ETA, vocabulary=train.vocabulary)
