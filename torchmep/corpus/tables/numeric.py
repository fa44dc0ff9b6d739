"""Which columns and rows of a table are measurements."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchmep.corpus.documents import listed, quoted
from torchmep.corpus.files import decode, locate, read_bytes, unfenced, unpacked_name
from torchmep.corpus.options import FilePath, Options
from torchmep.corpus.tables.layout import Row, is_id_name, is_total_row, named
from torchmep.corpus.tables.numbers import as_numbers
from torchmep.corpus.tables.parquet import read_parquet
from torchmep.corpus.tables.records import JSON_START, read_json
from torchmep.corpus.tables.separated import separated_rows
from torchmep.corpus.tables.spreadsheets import WORKBOOK_SIGNATURES, sheet_rows
from torchmep.corpus.tables.table import Table
from torchmep.errors import InputError

_FEWEST_LEVELS = 4  # a column of whole numbers with fewer distinct values is a label
_NUMBER = re.compile(r"\W{0,3}\d[\d\W]*([eE][+-]?\d+)?")
_SPOILED = re.compile(r"(^|\s)\W?\d|^#|^[+-]?inf", re.IGNORECASE)  # a bad value, and no name or unit
_ID_NAME = re.compile(r"(.*[ _.-])?id|index|rownames", re.IGNORECASE)


def read_numeric(
    path: FilePath, wanted: Sequence[str] | None, options: Options
) -> tuple[NDArray[np.float64], list[str], list[Any], tuple[str, ...]]:
    """The values, their columns' names, the rows' ids, and notes."""
    table = _table(locate(path), options)
    source, columns, notes = table.source, table.columns, list(table.notes)
    if not any(columns.values()):
        raise InputError(f"{source} has no rows of data; give a table with a row a point")
    if is_total_row(list(columns.values())):
        columns = {name: cells[:-1] for name, cells in columns.items()}
        notes.append("Skipped a row of totals.")
    parsed = {name: as_numbers(cells) for name, cells in columns.items()}
    ids = [name for name in columns if is_id_name(name) or _ID_NAME.fullmatch(name)]
    ids = ids if options.id is None else [named(columns, options.id, "id", source)]

    if wanted is not None:
        used = list(dict.fromkeys(named(columns, str(name), "columns", source) for name in wanted))
    else:
        reasons = {
            name: "an id" if name in ids else _why_not(columns[name], *parsed[name]) for name in columns
        }
        used = [name for name, reason in reasons.items() if not reason]
        if others := [f"{quoted(name)} ({reason})" for name, reason in reasons.items() if reason]:
            notes.append(f"Columns left out: {', '.join(others)}.")
    if not used:
        raise InputError(f"{source} has no column of measurements among {listed(columns)}; set data.columns")
    notes.append(f"Columns used: {listed(used, 50)} (data.columns).")

    unreadable = np.column_stack([parsed[name][1] for name in used])
    values = np.column_stack([parsed[name][0] for name in used])
    if first := int(
        np.isnan(values[0]).all() and unreadable[0].any() and not _SPOILED.search(str(columns[used[0]][0]))
    ):
        notes.append("Skipped a row of units.")
    for row, place in np.argwhere(unreadable[first:])[:1]:
        raise InputError(
            f"{source}, data row {row + first + 1}, column {quoted(used[place])}: "
            f"{quoted(columns[used[place]][row + first])} is not a clear number; "
            "correct it, write numbers without thousands separators, or set data.columns"
        )
    complete = ~np.isnan(values[first:]).any(1)
    if not complete.any():
        raise InputError(f"{source} has no row with all of {listed(used)}; choose fewer with data.columns")
    if len(gaps := np.flatnonzero(~complete) + 1):
        shown = ", ".join(map(str, gaps[:20])) + (", …" if len(gaps) > 20 else "")
        notes.append(f"Rows left out for missing values: {len(gaps):,}, data rows {shown}.")
    labels = columns[ids[0]][first:] if ids else range(len(values) - first)
    return (
        values[first:][complete],
        used,
        [labels[row] for row in np.flatnonzero(complete).tolist()],
        tuple(notes),
    )


def _why_not(cells: list[Any], values: NDArray[np.float64], unreadable: NDArray[np.bool_]) -> str:
    """Empty for a measurement. A column that is mostly numbers counts, so that a typo in it is reported."""
    present = values[~np.isnan(values)]
    nearly = sum(
        bool(re.fullmatch(r"\s*[+-]?\d[\d,]*\s*", str(cells[row]))) for row in np.flatnonzero(unreadable)
    )
    if len(present) + nearly <= unreadable.sum() - nearly:
        return "not numbers"
    if unreadable[1:].any():
        return ""
    levels = len(np.unique(present))
    if levels == 1:
        return "constant"
    if (present % 1 == 0).all():
        if levels < _FEWEST_LEVELS and len(present) >= 5 * levels:
            return f"a label with {levels} values"
        if len(present) > 5 and present[0] in (0, 1) and (np.diff(present) == 1).all():
            return "row numbers"
    return ""


def _table(path: Path, options: Options) -> Table:
    data = read_bytes(path)
    if data.startswith(b"PAR1"):
        return read_parquet(data, path)
    if data.startswith(WORKBOOK_SIGNATURES):
        sheets = {
            name: rows for name, rows in sheet_rows(data, path, options.sheet).items() if _has_numbers(rows)
        }
        if len(sheets) != 1:
            raise InputError(f"{path} has numbers on {len(sheets)} sheets ({listed(sheets)}); set data.sheet")
        return _of_rows(path, next(iter(sheets.values())))
    text = unfenced(decode(data, path, options.encoding)[0])
    suffix = unpacked_name(path).suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson") or JSON_START.match(text):
        return read_json(text, str(path), suffix in (".jsonl", ".ndjson"))
    rows, separator = separated_rows(text, str(path)) or ([], "none")
    spaced = [Row(row.number, " ".join(row.cells).split()) for row in rows] if separator == "none" else []
    last = [row.cells for row in spaced if row.cells][-5:]
    is_spaced = last and all(len(cells) == len(last[0]) > 1 for cells in last) and suffix != ".csv"
    return _of_rows(path, spaced if is_spaced else rows)


def _numbers_in(row: Row) -> int:
    return sum(bool(_NUMBER.fullmatch(str(cell))) for cell in row.cells)


def _has_numbers(rows: list[Row]) -> bool:
    return sum(map(bool, map(_numbers_in, rows[:100]))) > 2


def _of_rows(path: Path, rows: list[Row]) -> Table:
    """The header is the last full row of words above the first numbers, unless that row holds units."""
    counts = list(map(_numbers_in, rows[:100]))
    first = next((place for place, count in enumerate(counts) if count and count == max(counts)), 0)
    words = [[str(cell) for cell in row.cells if as_numbers([cell])[1][0]] for row in rows[:first]]
    names = [
        cells for place, cells in enumerate(words) if 2 * len(cells) > counts[first] and not counts[place]
    ]
    names[1:] = [cells for cells in names[1:] if not _SPOILED.search(cells[-1])]
    if (
        len(names) > 1
        and (len(names[-1]) > 1 or names[-1][0][0] in "([")
        and len(names[-2]) >= len(names[-1])
    ):
        names.pop()
    return Table.of_rows(str(path), rows, names[-1][-1] if names else None)
