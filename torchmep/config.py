"""Every setting and its default, shared by Python and Hydra. Imports no torch."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Self

from torchmep.errors import InputError

MAX_TOPICS = 10_000
GENERATOR_KEYS = ("documents", "words", "true_topics", "length")


def require_whole(key: str, value: Any, lowest: int, highest: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        allowed = f"of at least {lowest}" if highest == math.inf else f"from {lowest} to {highest}"
        raise InputError(f"{key} must be a whole number {allowed}, not {value!r}")


def require_between(key: str, value: Any, lowest: float, highest: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not lowest <= float(value) <= highest:
        raise InputError(f"{key} must be a number from {lowest:g} to {highest:g}, not {value!r}")


def require_choice(key: str, value: Any, choices: Collection[Any]) -> None:
    if value not in choices:
        raise InputError(f"{key} must be one of {', '.join(map(str, choices))}, not {value!r}")


def require_seed(key: str, value: Any) -> None:
    require_whole(key, value, 0, 2**63 - 1)


@dataclass
class DataConfig:
    """Where the documents come from, and which words count."""

    name: str = "synthetic"  # the built-in corpus, used when there is no path
    path: str | None = None

    # The generator. None is its default.
    documents: int | None = None
    words: int | None = None
    true_topics: int | None = None
    length: int | None = None

    # Only where the file leaves them open.
    column: str | None = None
    id: str | None = None
    sheet: str | None = None
    vocabulary: str | None = None
    encoding: str | None = None
    first_index: int | None = None

    # Which words of a text count. None is the default rule.
    language: str | None = None
    stop_words: Any = None  # a list of words, a file of them, or "none"
    min_documents: int | None = None
    max_share: float | None = None
    max_words: int | None = None

    holdout: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("data.name", self.name, ("synthetic", "sotu"))
        if self.path is not None and self.name != "synthetic":
            raise InputError(f"data={self.name} and data.path name two corpora; give only one")
        for key in GENERATOR_KEYS:
            if getattr(self, key) is not None and (self.path is not None or self.name != "synthetic"):
                raise InputError(f"data.{key} sets the synthetic generator, not a real corpus; leave it out")
        for key in (*GENERATOR_KEYS, "min_documents", "max_words"):
            if getattr(self, key) is not None:
                require_whole(f"data.{key}", getattr(self, key), 1)
        if self.first_index is not None:
            require_choice("data.first_index", self.first_index, (0, 1))
        if self.max_share is not None:
            require_between("data.max_share", self.max_share, 0, 1)
        require_between("data.holdout", self.holdout, 0, 0.99)
        require_seed("data.seed", self.seed)
