"""Fit any model from its recipe: by minibatches if its family has a learner, and otherwise by its own step."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, cast

import torch

from torchmep.config import SVIConfig
from torchmep.core.devices import usable_device
from torchmep.core.errors import InputError
from torchmep.core.storage import Record
from torchmep.corpus import Corpus
from torchmep.models.config import Recipe
from torchmep.models.protocol import M, is_inherited_past
from torchmep.models.registry import require_known
from torchmep.models.stochastic.base import NoisyModel
from torchmep.models.topic.model import TopicModel
from torchmep.trainers.ascent import ascend
from torchmep.trainers.checkpoint import Checkpoint
from torchmep.trainers.events import Callback, Event, Progress, broadcast
from torchmep.trainers.learner import Learner, Start
from torchmep.trainers.noisy_fit import fit_noisy
from torchmep.trainers.ranks import RankLost
from torchmep.trainers.svi import SVITrainer

_DOCUMENTS_A_TOPIC = 20  # with fewer, the held-out documents may have a topic to themselves
_LARGEST_SHARE = 0.25  # of an average topic's tokens; so may one document that is larger


class Fit(NamedTuple):
    recipe: Recipe
    data: Corpus
    start: Start | None


def fit_recipe(
    model_type: type[M],
    recipe: Recipe,
    data: Any,
    *,
    device: str | torch.device = "cpu",
    backend: str = "auto",
    callbacks: Iterable[Callback] = (),
    resume: Record | None = None,
    distributed: bool = False,
    start: Start | None = None,
) -> M:
    _require_known_settings(model_type, recipe)
    if hasattr(model_type, "learner_type"):
        with _saving_if_a_rank_is_lost(list(callbacks)) as callbacks:
            trainer = SVITrainer(recipe.svi, callbacks, distributed, backend)
            model = trainer.train(_learner(trainer, model_type, Fit(recipe, data, start), device), resume)
        if not is_inherited_past(model_type, "learner_type", "step"):
            return model
        model, recipe = model.on(data), model.recipe  # the parent's fit is only this class's start
    elif recipe.svi not in (None, SVIConfig()):
        raise InputError(f"the svi settings do not apply to model={recipe.family}; leave them out")
    else:
        model = model_type.from_recipe(recipe, data).to(usable_device(device))
        model.backend = backend
    if isinstance(model, TopicModel):
        model.fitted_to = data.fingerprint
    if isinstance(model, NoisyModel):
        return cast(M, fit_noisy(model, data, broadcast(callbacks), recipe, resume))
    return ascend(model, data, broadcast(callbacks), recipe)


def _learner(trainer: SVITrainer, model_type: Any, fit: Fit, device: str | torch.device) -> Learner:
    job = trainer.job(model_type, fit.recipe, fit.data, device)
    return model_type.learner_type(replace(job, start=fit.start))


@contextmanager
def _saving_if_a_rank_is_lost(callbacks: list[Callback]) -> Iterator[list[Callback]]:
    """A step talks before it changes anything, so the state is still that of the last event."""
    last: list[Progress] = []

    def remember(event: Event) -> None:
        if isinstance(event, Progress):
            last[:] = [event]

    try:
        yield [*callbacks, remember]
    except RankLost:
        for callback in callbacks:
            if last and isinstance(callback, Checkpoint):
                callback.save(last[0])
        raise
    finally:
        last.clear()  # the event holds the learner


def can_sweep_together(model_type: Any) -> bool:
    has_own_step = is_inherited_past(model_type, "learner_type", "step")
    return hasattr(model_type.learner_type, "sweep_together") and not has_own_step


def fit_together(
    model_type: type[M], fits: Sequence[Fit], device: str | torch.device, backend: str
) -> list[M]:
    """What `fit_recipe` gives for each, with their sweeps in one batch. Several need `can_sweep_together`."""
    if len(fits) < 2:
        return [
            fit_recipe(model_type, fit.recipe, fit.data, device=device, backend=backend, start=fit.start)
            for fit in fits
        ]
    for fit in fits:
        _require_known_settings(model_type, fit.recipe)
    trainers = [SVITrainer(fit.recipe.svi, backend=backend) for fit in fits]
    learners: list[Any] = [
        _learner(trainer, model_type, fit, device) for trainer, fit in zip(trainers, fits, strict=True)
    ]
    learners[0].sweep_together(learners)
    return [trainer.train(learner) for trainer, learner in zip(trainers, learners, strict=True)]


def _require_known_settings(model_type: Any, recipe: Recipe) -> None:
    if hasattr(model_type, "config_type"):
        require_known(recipe.settings, model_type.config_type, recipe.family)


def refit(model: M, data: Any, seed: int, svi: SVIConfig | None = None) -> M:
    """The model's own recipe on other data or with another seed."""
    if model.recipe is None:
        raise InputError(f"this {type(model).__name__} has no recipe to fit again; make it with torchmep.fit")
    recipe = replace(model.recipe, seed=seed, svi=svi or model.recipe.svi)
    return fit_recipe(type(model), recipe, data, device=next(model.point()).device, backend=model.backend)


def needs_refit(topics: int, whole: Corpus, heldout: Corpus) -> bool:
    """Whether the held-out documents could change which topics there are, and not only their words."""
    if len(whole) - len(heldout) < _DOCUMENTS_A_TOPIC * topics or 2 * heldout.tokens > whole.tokens:
        return True
    return not whole.is_store and heldout.counts.sum(axis=1).max() > _LARGEST_SHARE * whole.tokens / topics


def taking_in(model: TopicModel, whole: Corpus, heldout: Corpus) -> Any:
    """A model like this fit to the rest, which has seen the held-out documents too. It keeps the topics' numbers."""
    if not len(heldout):
        return model
    taken = None if needs_refit(model.topics, whole, heldout) else model.having_seen(heldout)
    if taken is None:
        return refit(model, whole, (model.recipe and model.recipe.seed) or 0).numbered_as(model)
    taken.fitted_to = whole.fingerprint
    return taken if whole.is_store else taken.on(whole)
