"""The main calls. Each only builds a trainer and its callbacks."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from torchmep.analysis.convexity import Convexity, diagnose
from torchmep.analysis.ensemble import Ensemble
from torchmep.analysis.groups import grouping
from torchmep.analysis.heldout import with_perplexities
from torchmep.analysis.survey import Survey
from torchmep.analysis.surveying import Surveyor, sized
from torchmep.config import MAX_RUNS, RUNS, STARTS, StringConfig, SVIConfig
from torchmep.core.checks import require_whole
from torchmep.core.errors import InputError
from torchmep.core.files import FilePath
from torchmep.corpus import Corpus
from torchmep.models.config import Recipe
from torchmep.models.protocol import M, Model, require_model
from torchmep.models.registry import DEFAULT_FAMILY, model_class, require_known
from torchmep.models.stochastic.base import NoisyModel
from torchmep.models.topic.config import PRIORS, ModelConfig
from torchmep.models.topic.corpora import require_corpus
from torchmep.models.topic.keyword_files import with_keywords_read
from torchmep.models.topic.model import TopicModel, require_topic_model
from torchmep.paths.connection import Connection
from torchmep.reports.listeners import listeners_for
from torchmep.trainers.cache import Cache
from torchmep.trainers.checkpoint import Checkpoint, digest
from torchmep.trainers.events import Callback, broadcast
from torchmep.trainers.fitting import fit_recipe, refit
from torchmep.trainers.ranks import Ranks
from torchmep.trainers.string import StringTrainer


def _topic_recipe(model: str | type, seed: int, svi: SVIConfig | None, **settings: Any) -> tuple[Any, Recipe]:
    model_type = model_class(model) if isinstance(model, str) else model
    if not (isinstance(model_type, type) and issubclass(model_type, TopicModel)):
        raise InputError(
            f"model={model!r} is no family of topic models; for a mixture, use torchmep.fit_mixture"
        )
    given = {key: value for key, value in settings.items() if value is not None}
    name = model if isinstance(model, str) else model.__qualname__
    if config_type := getattr(model_type, "config_type", None):
        require_known(given, config_type, name)
        given = with_keywords_read(given)
        given = config_type(**given).settings()
    return model_type, Recipe(name, given, seed, svi)


def fit(
    corpus: Corpus,
    topics: int | str = ModelConfig.topics,
    *,
    model: str | type[TopicModel] = DEFAULT_FAMILY,
    alpha: float | Sequence[float] | str | None = None,
    eta: float | str | None = None,
    keywords: Mapping[str, Sequence[str]] | FilePath | None = None,
    seed: int = 0,
    svi: SVIConfig | None = None,
    device: str | torch.device = "cpu",
    backend: str = "auto",
    callbacks: Iterable[Callback] = (),
    log_dir: FilePath | None = None,
    checkpoint: FilePath | Checkpoint | None = None,
    distributed: bool = False,
    **settings: Any,
) -> Any:
    """Fit a topic model once.

    Args:
        corpus: The documents, in memory or in a store.
        topics: How many, or "auto" for as many as replicate in other samples of the documents.
        model: A family's name, or a `TopicModel` class of your own.
        alpha: The prior on each topic of a document's proportions; 0.1 by default. Or a value for each topic;
            or "auto", which learns those.
        eta: The prior on each word of a topic; 0.1 by default, or "auto".
        keywords: Names, each with a few words, or a file of them. Those topics come first, and the others are free.
        seed: One seed gives one fit, on any number of threads.
        svi: The start, the passes and the step sizes.
        device: "cpu", "cuda" or "cuda:N".
        backend: "auto", or a back end's name. The model keeps it.
        callbacks: Functions of one event from `torchmep.trainers.events`.
        log_dir: A folder for TensorBoard logs.
        checkpoint: A file that is saved every minute and on Ctrl-C. The same call again goes on from it.
        distributed: Every rank of the default process group makes this call, and only rank 0 writes.
        settings: Those that only one family has. Any other is refused.

    Returns:
        The family's `TopicModel`: by default an `LDAVariational`.

    Example:
        >>> torchmep.fit(corpus, topics=3, seed=1).transform(corpus).shape[1]
        3
    """
    model_type, recipe = _topic_recipe(
        model, seed, svi, topics=topics, alpha=alpha, eta=eta, keywords=keywords, **settings
    )
    if Ranks(distributed).rank:
        log_dir = checkpoint = None
    require_corpus(corpus)
    recipe = sized(Ensemble(model_type, recipe, device, backend), corpus)[0].recipe
    with listeners_for(callbacks, log_dir, checkpoint) as (listeners, state):
        fitted = fit_recipe(
            model_type,
            recipe,
            corpus,
            device=device,
            backend=backend,
            callbacks=listeners,
            resume=state,
            distributed=distributed,
        )
    _warn_of_keywords(fitted)
    return fitted


def _warn_of_keywords(model: TopicModel) -> None:
    for remark in model.keywords.remarks() if model.keywords else ():
        warnings.warn(remark, stacklevel=3)


def connect(
    a: Model,
    b: Model,
    data: Any = None,
    *,
    heldout: Corpus | None = None,
    string: StringConfig | None = None,
    backend: str | None = None,
    callbacks: Iterable[Callback] = (),
    log_dir: FilePath | None = None,
    checkpoint: FilePath | Checkpoint | None = None,
) -> Connection:
    """Find a high path from `a` to `b`, and bound how far the ELBO dips on it. Both stay untouched.

    Args:
        a: A model. The string runs on its device.
        b: Another of the same family and size.
        data: What the ELBO is taken on: a corpus, points, or whatever a model of your own takes.
        heldout: Documents on which to score what relaxing costs topic models.
        string: The beads, the schedule and the level for flat.
        backend: A back end's name; by default that of `a`.
        callbacks: As in `fit`.
        log_dir: As in `fit`.
        checkpoint: As in `fit`.

    Example:
        >>> torchmep.connect(model, model, corpus).verdict
        'same_optimum'
    """
    ends = [a, b] if backend is None else [_using(backend, end) for end in (a, b)]
    with listeners_for(callbacks, log_dir, checkpoint) as (listeners, state):
        return with_perplexities(
            StringTrainer(string, listeners).run(ends[0], ends[1], data, state), ends, heldout
        )


def _using(backend: str, model: M) -> M:
    require_model(model)
    twin = model.copy()
    twin.backend = backend
    return twin


def survey(
    corpus: Corpus,
    topics: int | str = ModelConfig.topics,
    *,
    model: str | type[TopicModel] = DEFAULT_FAMILY,
    runs: int = RUNS,
    heldout: Corpus | None = None,
    fits: Sequence[TopicModel] | None = None,
    by: str | None = None,
    cluster: str | None = None,
    paths: bool = True,
    alpha: float | Sequence[float] | str | None = None,
    eta: float | str | None = None,
    keywords: Mapping[str, Sequence[str]] | FilePath | None = None,
    seed: int = 0,
    svi: SVIConfig | None = None,
    string: StringConfig | None = None,
    device: str | torch.device = "cpu",
    backend: str = "auto",
    callbacks: Iterable[Callback] = (),
    log_dir: FilePath | None = None,
    checkpoint: FilePath | None = None,
    **settings: Any,
) -> Survey:
    """Find the topics on which many chains agree, judge each one, and join the runs by paths.

    Args:
        corpus: The documents to fit.
        topics: As in `fit`. With "auto", the result's `sizes` shows why.
        model: As in `fit`.
        runs: How many fits start from the consensus. The number of independent chains grows with it.
        heldout: Documents on which to score the models. No model sees them.
        fits: Models that you already have, used in place of new runs.
        by: A column of the metadata, whose groups are compared.
        cluster: A column of the metadata, such as the author. Other samples are then drawn by its values.
        paths: False skips the strings, which take most of the time.
        alpha: As in `fit`. By default it is learned if that predicts better.
        eta: Likewise.
        keywords: As in `fit`.
        seed: No two values share a run.
        svi: As in `fit`.
        string: As in `connect`.
        device: As in `fit`.
        backend: As in `fit`.
        callbacks: As in `fit`.
        log_dir: As in `fit`.
        checkpoint: A folder that keeps each finished fit and link, for the same call to go on from.
        settings: As in `fit`.

    Example:
        >>> result = torchmep.survey(corpus, topics=3, runs=3, paths=False)
        >>> [row.status for row in result.stability]
        ['stable', 'stable', 'stable']
    """
    model_type, recipe = _topic_recipe(
        model, seed, svi, topics=topics, alpha=alpha, eta=eta, keywords=keywords, **settings
    )
    require_whole("runs", runs if fits is None else len(fits), 2, MAX_RUNS)
    require_whole("seed", seed, 0, 2**40)
    require_corpus(corpus)
    for given in fits or ():
        require_topic_model(given)
    if by is not None:
        grouping(corpus, by, cluster)
    job = recipe.key() | {
        "data": corpus.fingerprint,
        "ends": fits and digest(fits),
        "runs": runs,
        "cluster": cluster,
    }
    job |= {f"string.{key}": value for key, value in (string or StringConfig()).key().items()}
    cache = Cache(
        None if checkpoint is None else Path(checkpoint).expanduser(),
        job | {"priors": [alpha is None, eta is None]},
    )
    surveyor = Surveyor(
        ensemble=Ensemble(model_type, recipe, device, backend, cache, broadcast(callbacks)),
        runs=runs if fits is None else len(fits),
        fits=fits and [_using(backend, fits[0]), *fits[1:]],
        cluster=cluster,
        open_priors=[name for name, value in zip(PRIORS, (alpha, eta), strict=True) if value is None],
    )
    result = surveyor.topics(corpus, heldout)
    _warn_of_keywords(result.recommended)
    if paths:
        result = surveyor.with_paths(
            result, result.recommended, corpus, heldout, string or StringConfig(), cache
        )
    result = result if by is None else replace(result, groups=result.by(by))
    if log_dir is not None:
        from torchmep.reports.result_logs import log_survey

        log_survey(
            result, log_dir, {"topics": result.recommended.topics, "runs": surveyor.runs, "seed": seed}
        )
    return result


def convexity(
    model: Any,
    data: Any = None,
    *,
    starts: int = STARTS,
    seed: int = 0,
    svi: SVIConfig | None = None,
    string: StringConfig | None = None,
    callbacks: Iterable[Callback] = (),
    log_dir: FilePath | None = None,
) -> Convexity:
    """Has this model one optimum or many, and what stands between them?

    Args:
        model: A `Model`, which is the first start, or a `Target`.
        data: What the ELBO is taken on.
        starts: How many in all.
        seed: Of the further starts.
        svi: How a topic model's further starts are fitted; by default as it was.
        string: As in `connect`.
        callbacks: As in `fit`.
        log_dir: As in `fit`.

    Example:
        >>> len(torchmep.convexity(model, corpus, starts=2).elbos) > 0
        True
    """
    first = model.as_model() if hasattr(model, "as_model") else model
    if not isinstance(first, Model):
        raise InputError(f"convexity takes a torchmep model or a Target, not {type(first).__name__}")
    if isinstance(first, NoisyModel):
        raise InputError("convexity needs an exact ELBO, to tell optima apart; use connect or survey")
    if isinstance(data, Corpus) and data.is_store:
        raise InputError(
            "convexity holds its data in memory; use survey on a store, or give store.resident()"
        )

    def restart(seed: int) -> Model:
        if isinstance(first, TopicModel) and first.recipe:
            return refit(first, first.matched(data), seed, svi)
        return first.restarted(data, seed)

    result = diagnose(first, data, restart, starts, seed, string or StringConfig(), callbacks)
    if log_dir is not None:
        from torchmep.reports.result_logs import log_convexity

        log_convexity(result, log_dir, {"starts": starts, "seed": seed})
    return result


def align(a: M, b: M) -> M:
    """A copy of `b`, with its topics or components renumbered to match `a`'s.

    Args:
        a: The model whose numbers count.
        b: One of the same family and size.

    Example:
        >>> torchmep.align(model, model.relabelled([2, 0, 1])).top_words() == model.top_words()
        True
    """
    require_model(a)
    require_model(b)
    return b.aligned_to(a)
