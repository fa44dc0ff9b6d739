"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from torchmep.corpus import limits
from torchmep.corpus.documents import listed
from torchmep.corpus.pieces import Piece
from torchmep.corpus.tables.layout import is_text_name
from torchmep.corpus.tables.table import Table
from torchmep.errors import InputError

_DECODER = json.JSONDecoder(strict=False)  # line breaks typed inside a string do no harm
_SPACE, _SPACE_OR_COMMA, _OPENING = map(re.compile, (r"\s*", r"[\s,]*", r"\s*\["))
_LONGEST_TOKEN = 32
JSON_START = re.compile(r'\s*+(?:\[\s*+)?\{\s*+"[^"\n]*+"\s*+:')


def read_json(text: str, source: str, one_a_line: bool) -> Table:
    return next(json_parts([Piece(text)], source, one_a_line))


def json_parts(pieces: Iterable[Piece], source: str, one_a_line: bool) -> Iterator[Table]:
    """A long list, or many values in a row, comes in parts. One long object has to be read whole."""
    first = next(pieces := iter(pieces))
    try:
        is_one_value = not first.is_last and not one_a_line and not _values(first, 0, source, False)[0]
        opening = _OPENING.match(first.text) if is_one_value else None
        if is_one_value and not opening:
            first = Piece("".join(piece.text for piece in chain([first], pieces)))
        if first.is_last:
            values = _values(first, 0, source, False)[0]
            is_wrapped = len(values) == 1 and not (one_a_line and isinstance(values[0], dict))
            yield _table_of_value(values[0], source) if is_wrapped else _table_of_records(values, source)
            return
        carried, at = "", opening.end() if opening else 0
        for text, lines_before, is_last in chain([first], pieces):
            piece = Piece(carried + text, lines_before - carried.count("\n"), is_last)
            values, end = _values(piece, at, source, in_list=bool(opening))
            carried, at = piece.text[end:], 0
            if len(carried) > limits.MAX_LINE_LENGTH or (is_last and opening and carried.strip() != "]"):
                raise InputError(
                    f"{source} has a list or a quote that never closes; it looks truncated, so save it again"
                )
            if values:
                yield _table_of_records(values, source)
    except RecursionError:
        raise InputError(f"{source} is nested too deeply; give a flat list of records") from None


def _values(piece: Piece, at: int, source: str, in_list: bool) -> tuple[list[Any], int]:
    """The values that are whole in this piece, however they are spread over lines, and where they end."""
    values, text, between = [], piece.text, _SPACE_OR_COMMA if in_list else _SPACE
    while (space := between.match(text, at)) and (at := space.end()) < len(text):
        if in_list and text[at] == "]":
            break
        try:
            value, end = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            is_open = error.msg.startswith("Unterminated")
            if not piece.is_last and (is_open or error.pos > len(text) - _LONGEST_TOKEN):
                break
            cut = is_open or not text[error.pos :].strip()
            remedy = "the file looks truncated, so save or download it again" if cut else "correct it there"
            raise InputError(
                f"{source}, line {piece.lines_before + error.lineno}, column {error.colno}: "
                f"not valid JSON ({error.msg}); {remedy}"
            ) from None
        except ValueError:
            raise InputError(f"{source} holds a number with thousands of digits; put it in quotes") from None
        if not piece.is_last and end > len(text) - _LONGEST_TOKEN:  # a number may go on
            break
        values.append(value)
        at = end
    return values, at


def _table_of_value(value: Any, source: str) -> Table:
    if not isinstance(value, dict) or not value:
        return _table_of_records(value if isinstance(value, list) else [value], source)
    parts = list(value.values())
    lists = {key: part for key, part in value.items() if isinstance(part, list) and part}
    has_text_key = any(map(is_text_name, value))
    if "columns" in lists and "data" in lists and all(isinstance(row, list) for row in lists["data"]):
        names = list(map(str, lists["columns"]))  # pandas' orient="split"
        return _table_of_records([dict(zip(names, row, strict=False)) for row in lists["data"]], source)
    if wrapped := [key for key, part in lists.items() if isinstance(part[0], dict)]:
        if len(wrapped) > 1:
            raise InputError(f"{source} holds several lists of records ({listed(wrapped)}); keep only one")
        return _table_of_records(lists[wrapped[0]], source)
    if len(lists) == len(value) and len({len(part) for part in parts}) == 1:
        return Table(source, lists)
    if all(isinstance(part, dict) for part in parts):
        if has_text_key or all(key.isdigit() for key in parts[0]):  # pandas' default: column → row → value
            rows = list(dict.fromkeys(row for part in parts for row in part))
            limits.require_cells(len(rows), len(value), source)
            columns = {name: [part.get(row) for row in rows] for name, part in value.items()}
            return Table(source, {"column 1": rows, **columns})
        if len(value) == 1:
            return _table_of_value(parts[0], source)
    elif len(texts := [key for key in lists if is_text_name(key)]) == 1 and " " in str(lists[texts[0]][0]):
        return _table_of_records(lists[texts[0]], source)
    elif has_text_key:
        return _table_of_records([value], source)
    table = _table_of_records(parts, source)  # id → document
    table.columns = {"key" if "id" in table.columns else "id": list(value), **table.columns}
    return table


def _table_of_records(records: list[Any], source: str) -> Table:
    flat = [_flattened(record) if isinstance(record, dict) else {"text": record} for record in records]
    spellings = dict.fromkeys(key for record in flat for key in record)
    limits.require_cells(len(flat), len(spellings), source)
    columns = {name: [record.get(name) for record in flat] for name in spellings}
    return Table(source, _merged_by_case(columns))


def _merged_by_case(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """A key spelled Text in some records and text in the others is one column."""
    merged: dict[str, list[Any]] = {}
    first_spelling: dict[str, str] = {}
    for name, values in columns.items():
        first = first_spelling.setdefault(name.strip().lower(), name)
        pairs = list(zip(merged.get(first, ()), values, strict=False))
        if pairs and all(earlier is None or later is None for earlier, later in pairs):
            merged[first] = [later if earlier is None else earlier for earlier, later in pairs]
        else:
            merged[name] = values
    return merged


def _flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in record.items():
        flat.update(
            _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
