"""The `data` settings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from torchmep.core.checks import require_between, require_choice, require_seed, require_whole
from torchmep.core.errors import InputError

GENERATOR_KEYS = ("documents", "words", "true_topics", "length")
_SWITCHES = {"true": True, "false": False, "null": False, "none": False}


def _switch_or_phrases(value: Any) -> Any:
    """The command line hands "true" on as typed, since it could be a file's name."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return _SWITCHES.get(str(value).lower(), value)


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
    columns: list[str] | None = None  # the measurements, for a mixture
    id: str | None = None
    sheet: str | None = None
    header: int | None = None  # the row on which a table's header ends; 0 for none
    records: str | None = None  # where in JSON they are, such as response.results
    layout: str | None = None  # of a table of counts: wide, transposed or long
    format: str | None = None  # such as lines, for one document a line
    vocabulary: str | None = None
    encoding: str | None = None
    first_index: int | None = None

    # Which words of a text count. None is the default rule.
    language: str | None = None
    stop_words: Any = None  # a list of words, a file of them, or "none"
    extra_stop_words: Any = None  # a list or a file, dropped as well
    phrases: Any = False  # true to join collocations, or a list or a file of the phrases to join
    lemmas: bool = False  # whether inflections count as one word
    min_documents: int | None = None
    max_share: float | None = None
    max_words: int | None = None

    holdout: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("data.name", self.name, ("synthetic", "sotu", "three"))
        if self.path is not None and self.name != "synthetic":
            raise InputError(f"data={self.name} and data.path name two corpora; give only one")
        for key in GENERATOR_KEYS:
            if getattr(self, key) is not None and (self.path is not None or self.name != "synthetic"):
                raise InputError(f"data.{key} sets the synthetic generator, not a real corpus; leave it out")
        for key in (*GENERATOR_KEYS, "min_documents", "max_words"):
            if getattr(self, key) is not None:
                require_whole(f"data.{key}", getattr(self, key), 1)
        self.phrases = _switch_or_phrases(self.phrases)
        if self.lemmas not in (True, False, None):
            raise InputError(
                f"data.lemmas is true or false, not {self.lemmas!r}; a language goes in data.language"
            )
        if self.header is not None:
            require_whole("data.header", self.header, 0)
        if self.layout is not None:
            require_choice("data.layout", self.layout, ("wide", "transposed", "long"))
        if self.first_index is not None:
            require_choice("data.first_index", self.first_index, (0, 1))
        if self.max_share is not None:
            require_between("data.max_share", self.max_share, 0, 1)
        require_between("data.holdout", self.holdout, 0, 0.99)
        require_seed("data.seed", self.seed)
