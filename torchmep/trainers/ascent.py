"""Fit a model by repeating its own step."""

import warnings
from typing import Any, TypeVar

from torchmep.models.protocol import Model
from torchmep.trainers.events import Callback, FitFinished, FitStepped, Progress

M = TypeVar("M", bound=Model)
_BLOCK = 10
_MOST_STEPS = 5000


def ascend(model: M, data: Any, emit: Callback, settings: dict[str, Any]) -> M:
    """Step in place until a block of steps changes the objective by under 1e-12 an observation."""
    observations, elbo = model.observations(data), model.value(data)
    for step in range(0, _MOST_STEPS, _BLOCK):
        emit(FitStepped(step, elbo.__float__, observations))
        emit(Progress("updates", step, None, dict))
        for _ in range(_BLOCK):
            model.step(data)
        before, elbo = elbo, model.value(data)
        if abs(elbo - before) < 1e-12 * max(observations, abs(elbo) / 100):
            break
    else:
        warnings.warn(
            f"the fit was still changing after {_MOST_STEPS:,} updates; use fewer components", stacklevel=3
        )
    emit(FitStepped(step + _BLOCK, elbo.__float__, observations))
    emit(FitFinished(model, data, settings, elbo.__float__))
    return model
