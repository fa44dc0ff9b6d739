"""The rules that every model must keep. The test suite runs them over the registry."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from torchmep.config import StringConfig
from torchmep.core.errors import InputError
from torchmep.core.storage import from_bytes, to_bytes
from torchmep.loading import load
from torchmep.models.protocol import Model, require_model
from torchmep.models.stochastic.base import NoisyModel
from torchmep.models.topic.model import TopicModel
from torchmep.paths.connection import Connection
from torchmep.paths.nodes import has_own_nodes
from torchmep.trainers.checkpoint import digest
from torchmep.trainers.events import Event, Progress
from torchmep.trainers.fitting import fit_recipe
from torchmep.trainers.string import StringTrainer

_STRING = StringConfig(beads=4, schedule="fixed", iterations=4, relax=False, better=False)
_STEPS, _NOISY_STEPS, _SAMPLES, _SHAKES = 8, 50, 61, 100


def check_model(model: Model, data: Any = None) -> None:
    """Raise `InputError`, naming the rule, if a model breaks its contract. The model stays untouched.

    Its copies are independent, its steps climb, relabelling keeps its ELBO, its bound lies under dense
    samples, saving keeps its type, and a resumed run equals an unbroken one.

    Args:
        model: An instance of the class to check. It need not be fitted.
        data: What its ELBO is taken on. Keep it small, since the ELBO is taken a few thousand times.

    Example:
        >>> torchmep.check_model(model, corpus)
    """
    require_model(model)
    first = model.on(data) if isinstance(model, TopicModel) else model
    second, generator = first.copy(), torch.Generator().manual_seed(0)
    for _ in range(_SHAKES):
        second.perturb(generator)
    _check_steps(second.copy(), data)
    _require(_are_level(second.aligned_to(first), second, data), "aligning must keep the ELBO")
    if isinstance(first, TopicModel):
        _check_topics(first, data)
    link = _check_resuming(
        lambda listener, state: StringTrainer(_STRING, [listener]).run(first, second, data, state),
        lambda link: link.path.models,
    )
    if has_own_nodes(first):
        _check_bound(link)
    _check_saving(first, data)
    if (hasattr(first, "learner_type") or isinstance(first, NoisyModel)) and first.recipe:
        recipe, device = replace(first.recipe, seed=0), next(first.point()).device
        _check_resuming(
            lambda listener, state: fit_recipe(
                type(first),
                recipe,
                data,
                device=device,
                backend=first.backend,
                callbacks=[listener],
                resume=state,
            ),
            lambda fitted: [fitted],
        )


def _require(holds: Any, rule: str) -> None:
    if not holds:
        raise InputError(f"the model breaks a rule: {rule}")


def _is_close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=1e-6, abs_tol=1e-9)


def _are_level(first: Model, second: Any, data: Any) -> bool:
    if isinstance(first, NoisyModel):
        return not first.differs_from(second, data)
    return _is_close(first.value(data), second.value(data))


def _check_steps(model: Model, data: Any) -> None:
    before = model.value(data)
    if isinstance(model, NoisyModel):
        _require(_is_close(before, model.value(data)), "all noise must come from the generator")
        trained = model.trained(data, 0, _NOISY_STEPS)
        _require(trained.value(data) > before or _are_level(trained, model, data), "steps must climb")
        return
    _require(_is_close(before, model.value(data)), "the ELBO must not be random")
    for _ in range(_STEPS):
        model.step(data)
        after = model.value(data)
        _require(
            after > before or _is_close(before, after),
            f"steps must climb, and one went from {before:.8g} to {after:.8g}",
        )
        before = after


def _check_topics(model: TopicModel, data: Any) -> None:
    counts, order = model.expected_counts(), np.roll(range(model.topics), 1).tolist()
    shape = model.topics, len(model.vocabulary)
    _require(
        counts.shape == shape and counts.min() >= 0,
        "expected_counts must be (topics, words), and not negative",
    )
    tables = {
        "word_probabilities": (model.word_probabilities(), shape),
        "infer": (model.transform(data), (len(data), model.topics)),
    }
    for name, (table, needed) in tables.items():
        holds = table.shape == needed and table.min() >= 0 and np.allclose(table.sum(1), 1)
        _require(holds, f"{name} must give rows of probabilities, in the shape {needed}")
    moved = model.relabelled(order)
    _require(_are_level(moved, model, data), "relabelling must keep the ELBO")
    _require(
        np.allclose(moved.word_probabilities(), model.word_probabilities()[order], atol=1e-6)
        and np.allclose(moved.transform(data), model.transform(data)[:, order], atol=0.02),
        "relabelled(order) must make topic order[k] topic k",
    )


def _check_bound(link: Connection) -> None:
    _require(link.certified, f"its nodes must belong to its ELBO. {' '.join(link.notes)}")
    nodes, floors = link.profile.position, link.profile.floor
    for position in np.linspace(0, nodes[-1], _SAMPLES)[:-1].tolist():
        floor, elbo = (
            floors[nodes.searchsorted(position, "right") - 1],
            link.certified_at(position).value(link.data),
        )
        _require(
            elbo > floor or _is_close(elbo, floor),
            f"the bound must lie under the ELBO, and {floor:.8g} is over {elbo:.8g}",
        )


def _check_saving(model: Model, data: Any) -> None:
    with TemporaryDirectory() as folder:
        model.save(file := Path(folder) / "model.safetensors")
        loaded = load(file, model=model)
    holds = type(loaded) is type(model) and digest([loaded]) == digest([model])
    _require(
        holds and _is_close(loaded.value(data), model.value(data)), "saving must keep the type and the ELBO"
    )


def _check_resuming(run: Callable[[Any, Any], Any], models_of: Callable[[Any], list[Model]]) -> Any:
    """Stops in the middle of each stage. Returns the unbroken run's result."""
    states: dict[str, bytes] = {}

    def keep(event: Event) -> None:
        if isinstance(event, Progress) and event.done == 2 and (state := event.state()):
            states[event.stage] = to_bytes(state)

    unbroken = run(keep, None)
    for state in states.values():
        holds = digest(models_of(run(lambda event: None, from_bytes(state)))) == digest(models_of(unbroken))
        _require(
            holds, "a resumed run must equal an unbroken one; keep all that a step changes in state_dict()"
        )
    return unbroken
