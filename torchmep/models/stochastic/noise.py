"""Streams of random numbers. One seed gives one result, and no score shares a draw with a step."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

Key = tuple[int, ...]  # names a stream: the user's seed, then whatever tells its uses apart


def generator_for(key: Key, device: torch.device, *, scores: bool = False) -> torch.Generator:
    """Scores have the odd seeds, and all else the even ones."""
    seed = int(np.random.SeedSequence([len(key), *key]).generate_state(1)[0])
    return torch.Generator(device).manual_seed(seed & ~1 | scores)


@contextmanager
def as_global(generator: torch.Generator) -> Iterator[None]:
    """Inside, torch's global generators start from this one's seed. Afterwards they are as they were."""
    owners = [torch.default_generator]
    if generator.device.type == "cuda":
        owners.append(torch.cuda.default_generators[generator.device.index or 0])
    states = [owner.get_state() for owner in owners]
    for owner in owners:
        owner.manual_seed(generator.initial_seed())
    try:
        yield
    finally:
        for owner, state in zip(owners, states, strict=True):
            owner.set_state(state)
