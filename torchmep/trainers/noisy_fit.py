"""Fit a model whose ELBO is a Monte Carlo estimate, by a fixed number of its own steps."""

from functools import cache
from typing import Any, TypeVar

from torchmep.core.errors import require_same_job
from torchmep.core.storage import Record
from torchmep.models.config import Recipe
from torchmep.models.stochastic.base import NoisyModel
from torchmep.models.stochastic.optimiser import Adam
from torchmep.trainers.events import Callback, FitFinished, FitStepped, Progress

Noisy = TypeVar("Noisy", bound=NoisyModel)
_MEASUREMENTS = 8


def fit_noisy(model: Noisy, data: Any, emit: Callback, recipe: Recipe, resume: Record | None = None) -> Noisy:
    """`model` is the start, and is used up. `resume` is the state from a `Progress` event."""
    done, steps, observations = 0, model.fit_steps(data), model.observations(data)

    @cache
    def job() -> Record:
        return recipe.key() | {"data": getattr(data, "fingerprint", None)}

    def state() -> Record:
        return {"job": job(), "done": done, "model": dict(model.state_dict()), "adam": vars(model.optimiser)}

    def elbo() -> float:
        twin = model.copy()
        twin.refresh(data)
        return float(twin.draws(data, (), [0])[0])

    if resume is not None:
        require_same_job(resume["job"], job())
        model.load_state_dict(resume["model"])
        done, model.optimiser = resume["done"], Adam(**resume["adam"])
    while done < steps:
        model.fit_step(data, recipe.seed or 0, done, steps)
        done += 1
        if done * _MEASUREMENTS // steps > (done - 1) * _MEASUREMENTS // steps:
            emit(FitStepped(done, elbo, observations))
        emit(Progress("steps", done, steps, state))
    fitted = model.copy()
    fitted.refresh(data)
    fitted.recipe = recipe
    emit(FitFinished(fitted, data, recipe.settings | {"seed": recipe.seed}, lambda: fitted.value(data)))
    return fitted
