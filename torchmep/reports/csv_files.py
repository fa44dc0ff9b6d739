"""CSV that a spreadsheet can open safely."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from torchmep.core.files import atomic
from torchmep.corpus.word_rules import in_a_row

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]+)?")


class Table(NamedTuple):
    header: Sequence[str]
    rows: Iterable[Iterable[Any]]  # a list or a tuple in a cell is joined, as words are

    @classmethod
    def of(cls, columns: Mapping[str, Iterable[Any]]) -> Self:
        return cls(list(columns), zip(*columns.values(), strict=True))


def inert(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return (
        f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
    )


def csv_writer(file: Any) -> Any:
    # Text is always quoted, so a spreadsheet that splits at semicolons finds no formula inside it.
    return csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with (
        atomic(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv_writer(file)
        writer.writerow(map(inert, header))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple):
        value = in_a_row(map(str, value))
    return inert(value.item() if isinstance(value, np.generic) else value)
