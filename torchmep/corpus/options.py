"""The choices that a user can make about reading a corpus."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike

from torchmep.config import DataConfig
from torchmep.core.errors import InputError

FilePath = str | PathLike[str]

FILE_KEYS = (
    "column",
    "id",
    "sheet",
    "header",
    "records",
    "layout",
    "format",
    "vocabulary",
    "encoding",
    "first_index",
)
WORD_KEYS = (
    "language",
    "stop_words",
    "extra_stop_words",
    "phrases",
    "lemmas",
    "min_documents",
    "max_share",
    "max_words",
)


@dataclass(frozen=True)
class Options:
    """Named as in `DataConfig`. None leaves the choice to the reader."""

    column: str | None = None
    id: str | None = None
    sheet: str | None = None
    header: int | None = None
    records: str | None = None
    layout: str | None = None
    format: str | None = None
    vocabulary: FilePath | list[str] | None = None
    encoding: str | None = None
    first_index: int | None = None
    language: str | None = None
    stop_words: FilePath | Iterable[str] | None = None
    extra_stop_words: FilePath | Iterable[str] | None = None
    phrases: bool | FilePath | Iterable[str] = False
    lemmas: bool = False
    min_documents: int | None = None
    max_share: float | None = None
    max_words: int | None = None
    counted_words: list[str] | None = None  # a model's words: exactly these become the columns

    def __post_init__(self) -> None:
        # DataConfig knows the ranges.
        checked = DataConfig(
            phrases=self.phrases,
            lemmas=self.lemmas,
            header=self.header,
            layout=self.layout,
            first_index=self.first_index,
            min_documents=self.min_documents,
            max_share=self.max_share,
            max_words=self.max_words,
        )
        object.__setattr__(self, "phrases", checked.phrases)

    def given(self, keys: Iterable[str]) -> list[str]:
        return [key for key in keys if (value := getattr(self, key)) is not None and value is not False]

    def allow_only(self, source: str, *keys: str) -> None:
        """Refuse any other option: it would have no effect on `source`."""
        for key in self.given((*FILE_KEYS, *WORD_KEYS)):
            if key not in keys:
                raise InputError(f"data.{key} does not apply to {source}; leave it out")

    def allow_for_texts(self, source: str, *keys: str) -> None:
        self.allow_only(source, "vocabulary", *WORD_KEYS, *keys)
