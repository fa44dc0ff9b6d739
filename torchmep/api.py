"""The main calls. Each only builds a trainer and its callbacks."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import torch

from torchmep.config import ModelConfig, StringConfig, SVIConfig
from torchmep.corpus import Corpus
from torchmep.files import FilePath
from torchmep.models.lda.model import LDAVariational
from torchmep.models.protocol import Model
from torchmep.paths.connection import Connection
from torchmep.storage import Record
from torchmep.trainers.checkpoint import Checkpoint
from torchmep.trainers.events import Callback
from torchmep.trainers.string import StringTrainer
from torchmep.trainers.svi import SVITrainer

M = TypeVar("M", bound=Model)


@contextmanager
def _listeners(
    callbacks: Iterable[Callback], log_dir: FilePath | None, checkpoint: FilePath | Checkpoint | None
) -> Iterator[tuple[list[Callback], Record | None]]:
    """All the callbacks, and the state to resume from."""
    listeners, state = list(callbacks), None
    with ExitStack() as stack:
        if log_dir is not None:
            from torchmep.reports.tensorboard import TensorBoardLogger

            listeners.append(stack.enter_context(TensorBoardLogger(log_dir)))
        if checkpoint is not None:
            keeper = checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(checkpoint)
            state = keeper.load()
            listeners.append(stack.enter_context(keeper))
        yield listeners, state


def fit(
    corpus: Corpus,
    topics: int = ModelConfig.topics,
    *,
    alpha: float = ModelConfig.alpha,
    eta: float = ModelConfig.eta,
    seed: int = 0,
    svi: SVIConfig | None = None,
    device: str | torch.device = "cpu",
    callbacks: Iterable[Callback] = (),
    log_dir: FilePath | None = None,
    checkpoint: FilePath | Checkpoint | None = None,
) -> LDAVariational:
    """Fit LDA with symmetric priors α (on documents' proportions) and η (on topics).

    `log_dir` gets TensorBoard logs. `checkpoint` is a file that is saved every minute and on Ctrl-C;
    the same call again goes on from it.
    """
    model = ModelConfig(topics=topics, alpha=alpha, eta=eta)
    with _listeners(callbacks, log_dir, checkpoint) as (listeners, state):
        return SVITrainer(svi, listeners).run(corpus, model, seed, device, state)


def connect(
    a: Model,
    b: Model,
    data: Any = None,
    *,
    string: StringConfig | None = None,
    callbacks: Iterable[Callback] = (),
    log_dir: FilePath | None = None,
    checkpoint: FilePath | Checkpoint | None = None,
) -> Connection:
    """Find a high path from `a` to `b`, and bound how far the ELBO dips on it. Both stay untouched.

    The string runs on `a`'s device. `log_dir` and `checkpoint` are as in `fit`.
    """
    with _listeners(callbacks, log_dir, checkpoint) as (listeners, state):
        return StringTrainer(string, listeners).run(a, b, data, state)


def align(a: M, b: M) -> M:
    """A copy of `b`, with its topics or components renumbered to match `a`'s."""
    return b.aligned_to(a)
