"""A column of the metadata, read as categories, numbers or dates."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import product
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from torchmep.analysis.effects.result import Kind
from torchmep.core.errors import InputError
from torchmep.corpus import Corpus
from torchmep.corpus.documents import listed, quoted
from torchmep.corpus.tables.cells import plain
from torchmep.corpus.tables.numbers import MISSING, as_numbers

if TYPE_CHECKING:
    import pandas

_DAYS = ["%d.%m.%Y", "%d.%m.%y", "%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y"]
_DAYS += [f"%{a}{mark}%{b}{mark}%{year}" for a, b in ("md", "dm") for mark in "/-" for year in "Yy"]
_DAYS += ["%Y/%m/%d"]
_ZONE = re.compile(r"(?<=[AP]M) [A-Z]{2,5}([+-][0-9:]+)?$")  # as Google Forms writes it; local time will do
_DATE_FORMATS = [
    "ISO8601",
    *map("".join, product(_DAYS, ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"])),
    "%b %Y",
    "%B %Y",
    "%a %b %d %H:%M:%S %z %Y",  # Twitter's
    "%a, %d %b %Y %H:%M:%S %z",  # e-mail's
]
_NEARLY_ALL = 0.8  # of a column's distinct values


@dataclass(frozen=True, kw_only=True)
class Column:
    name: str
    codes: NDArray[np.int64]  # each document's place among the labels, or −1 where it has no value
    labels: list[str]
    kind: Kind = "category"
    values: NDArray[np.float64] | None = None  # of the labels, ascending. A date is a decimal year
    is_sorted: bool = False  # otherwise the labels come as they first appear
    doubt: str = ""  # why these categories may be meant as numbers or dates

    @classmethod
    def of_labels(cls, name: str, cells: pandas.Series) -> Self:
        """Every value as a category."""
        import pandas

        if cells.dtype == object:  # a cell may hold a list
            cells = cells.map(_label, na_action="ignore")
        is_declared = isinstance(cells.dtype, pandas.CategoricalDtype)
        codes, distinct = pandas.factorize(cells, sort=is_declared)
        merged, labels = pandas.factorize(np.array([_label(cell) or None for cell in distinct], object))
        return cls(name=name, codes=np.append(merged, -1)[codes], labels=list(labels), is_sorted=is_declared)

    @classmethod
    def of(cls, name: str, cells: pandas.Series) -> Self:
        """Numbers if all its values are, or else dates if all are, or else categories."""
        column = cls.of_labels(name, cells)
        filled = [label for label in column.labels if label.lower() not in MISSING]
        if column.is_sorted or not filled:
            return column
        numbers, unreadable = as_numbers(column.labels)
        if not unreadable.any():
            return column._along("number", numbers)
        readings = [_years(column.labels, form) for form in _DATE_FORMATS if _reads(filled[0], form)]
        whole = [years for years in readings if np.isfinite(years).sum() == len(filled)]
        if whole and all(np.array_equal(whole[0], years, equal_nan=True) for years in whole):
            return column._along("date", whole[0])
        if whole:
            return replace(column, doubt=f"in {quoted(filled[0])} the day may come first or the month")
        for what, values in ("number", numbers), *(("date", years) for years in readings):
            if np.isfinite(values).sum() >= _NEARLY_ALL * len(filled):
                odd = set(filled) - set(np.array(column.labels)[np.isfinite(values)].tolist())
                return replace(column, doubt=f"{quoted(min(odd))} is no {what} like the others")
        return column

    def _along(self, kind: Kind, values: NDArray[np.float64]) -> Self:
        order = np.argsort(values, kind="stable")[: np.isfinite(values).sum()]
        places = np.full(len(values) + 1, -1)
        places[order] = np.arange(len(order))
        labels = [self.labels[label] for label in order]
        return replace(
            self, kind=kind, codes=places[self.codes], labels=labels, values=values[order], is_sorted=True
        )


def _label(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():  # a column of years with a gap holds floats
        return str(int(cell))
    return str(cell).strip().removesuffix(" 00:00:00")


def _reads(label: str, form: str) -> bool:
    import pandas

    return any(map(str.isdigit, label)) and not pandas.isna(
        pandas.to_datetime(_ZONE.sub("", label), format=form, errors="coerce", utc=True)
    )


def _years(labels: list[str], form: str) -> NDArray[np.float64]:
    import pandas

    local = [_ZONE.sub("", label) for label in labels]
    return decimal_years(pandas.to_datetime(local, format=form, errors="coerce", utc=True))


def decimal_years(dates: pandas.DatetimeIndex) -> NDArray[np.float64]:
    import pandas

    days = dates.day_of_year - 1 + (dates - dates.normalize()) / pandas.Timedelta(days=1)
    return np.asarray(dates.year + days / (365 + dates.is_leap_year), float)


def column_names(corpus: Corpus) -> list[str]:
    return list(map(str, (corpus.take([]) if corpus.is_store else corpus).metadata))


def column_named(corpus: Corpus, wanted: str, setting: str) -> str:
    """The metadata's own spelling of the name. `setting` says where the user gave it."""
    if not isinstance(wanted, str):
        raise InputError(
            f"{setting} takes the name of a column; give the values as Corpus.from_texts(metadata=...)"
        )
    if not (names := column_names(corpus)):
        raise InputError(
            f"{setting}={wanted} needs metadata, and this corpus has none; use a table, subfolders or metadata=..."
        )
    alike = [wanted] if wanted in names else [name for name in names if plain(name) == plain(wanted)]
    if len(alike) == 1:
        return alike[0]
    if wanted in map(str, range(1, len(names) + 1)):
        return names[int(wanted) - 1]
    spellings = {name.lower(): name for name in names}
    nearest = [quoted(spellings[name]) for name in get_close_matches(wanted.lower(), spellings)]
    remedy = f"did you mean {' or '.join(nearest)}?" if nearest else "name one of them"
    raise InputError(f"{setting}={wanted} is not among the columns {listed(names)}; {remedy}")
