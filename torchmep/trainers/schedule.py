"""How long a fit runs, and how large its steps are."""

import math
from dataclasses import dataclass
from typing import Self

from torchmep.backends.protocol import FEWEST_TOKENS
from torchmep.config import SVIConfig

# Sweeps and temperature. Short texts gain little from momentum, and their tokens hold each other in place.
_USUAL, _SHORT_TEXTS = (72, 1.0), (180, 1.04)
_SPARSE_SWEEPS = 5 / 6  # of those, with many topics, which are then not joined and split
# The share of the sweeps before the averaging. Many topics take longer to form, and a chain that is given a temperature
# is there to search.
_SEARCH, _LONG_SEARCH = 0.55, 0.7
MANY_TOPICS = 384
_STORE_BATCH = 8192  # documents at most
_STORE_BATCH_TOKENS = 2_000_000


@dataclass(frozen=True)
class Schedule:
    """An `SVIConfig` with its defaults filled in for one corpus."""

    config: SVIConfig
    documents: int
    sweeps: int
    passes: int
    batches: int  # in a pass
    temperature: float = 1.0  # of the sweeps
    search: float = _LONG_SEARCH

    @classmethod
    def of(
        cls, config: SVIConfig, documents: int, tokens: float, is_store: bool = False, topics: int = 0
    ) -> Self:
        if config.start == "random":
            return cls(
                config, documents, 0, config.passes or 10, math.ceil(documents / (config.batch_size or 128))
            )
        fewest = max(documents / _STORE_BATCH, tokens / _STORE_BATCH_TOKENS) if is_store else 0
        is_many = topics > MANY_TOPICS
        usual = 1 if is_many else 4  # each batch reads and writes nearly the whole of λ
        batches = documents / config.batch_size if config.batch_size else min(documents, max(usual, fewest))
        sweeps, temperature = _USUAL if tokens >= FEWEST_TOKENS * documents else _SHORT_TEXTS
        return cls(
            config,
            documents,
            sweeps=config.sweeps or round(sweeps * (_SPARSE_SWEEPS if is_many else 1)),
            passes=config.passes or 1,
            batches=math.ceil(batches),
            temperature=config.temperature or (1.0 if is_many else temperature),
            search=_LONG_SEARCH if config.temperature or is_many else _SEARCH,
        )

    def step_size(self, step: int, swept: float) -> float:
        """(τ + t)^−κ. The start has seen `swept` documents."""
        delay, forgetting = self.config.delay, self.config.forgetting
        if delay is None:
            # The sweeps have done the early work, so steps begin small: as many documents again weigh a quarter.
            batches = self.batches * swept / self.documents
            delay = max(4.0 * batches, 1.0) ** (1 / max(forgetting, 0.5)) if swept else 10.0
        return (delay + step) ** -forgetting
