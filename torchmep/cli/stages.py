"""The steps that commands share."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from torchmep import api
from torchmep.cli.job import Job
from torchmep.corpus import Corpus, load_corpus
from torchmep.errors import InputError
from torchmep.loading import load
from torchmep.models.lda.completion import can_complete
from torchmep.models.lda.model import LDAVariational
from torchmep.paths.connection import Connection
from torchmep.reports.progress import ProgressBars
from torchmep.reports.tensorboard import TensorBoardLogger
from torchmep.trainers.checkpoint import Checkpoint

Saved = TypeVar("Saved", LDAVariational, Connection)


def read_corpus(job: Job, vocabulary: Sequence[str] | None = None) -> tuple[Corpus, dict[str, Any]]:
    """The corpus, and what `result.json` says of it."""
    corpus = load_corpus(job.config.data, vocabulary)
    job.bind(corpus.fingerprint)
    size = {"documents": len(corpus), "words": len(corpus.vocabulary), "tokens": corpus.tokens}
    print(
        *corpus.notes,
        "Corpus: {:,} documents, {:,} words, {:,.0f} tokens.".format(*size.values()),
        sep="\n",
        flush=True,
    )
    return corpus, size | {"hash": corpus.fingerprint}


def load_topics(job: Job, file: str) -> LDAVariational:
    model = load(file, alpha=job.config.model.alpha, eta=job.config.model.eta)
    if not isinstance(model, LDAVariational):
        raise InputError(f"{file} holds a {type(model).__name__}, not an LDA model; name a fit's file")
    return model.to(job.config.device)


def once(job: Job, file: str, log: str, label: str, train: Callable[..., Saved]) -> Saved:
    """Train and save, going on from a checkpoint; or load what an earlier attempt finished."""
    target = job.folder / file
    checkpoint = Checkpoint(job.folder / f"checkpoint-{target.name}", job.config.checkpoint_seconds)
    result: Any
    if job.resumed and target.exists():
        result = load(target)
    else:
        bars = ProgressBars(label)
        with TensorBoardLogger(job.folder / "tensorboard" / log, summarise=False) as logger, closing(bars):
            result = train(callbacks=[bars, logger], checkpoint=checkpoint)
        result.save(target)
    checkpoint.path.unlink(missing_ok=True)
    return result


def fitted(job: Job, corpus: Corpus, seed: int, file: str, log: str) -> LDAVariational:
    model, device = job.config.model, job.config.device
    settings = {"alpha": model.alpha, "eta": model.eta, "seed": seed, "svi": job.config.svi, "device": device}
    return once(job, file, log, f"seed {seed}:", partial(api.fit, corpus, model.topics, **settings)).to(
        device
    )


def heldout_perplexity(model: LDAVariational, heldout: Corpus) -> float | None:
    """None where no held-out document has two tokens to split."""
    return model.perplexity(heldout) if can_complete(model.matched(heldout).counts) else None


def log_summary(job: Job, figures: dict[str, Any], **labels: str) -> None:
    with TensorBoardLogger(job.folder / "tensorboard") as logger:
        logger.hyperparameters(job.main_settings() | labels, figures)
