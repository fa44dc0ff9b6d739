"""JSON and JSON Lines."""

import json
import re
from typing import Any

from torchmep.corpus import limits
from torchmep.corpus.documents import listed
from torchmep.corpus.tables.layout import is_text_name
from torchmep.corpus.tables.table import Table
from torchmep.errors import InputError

_DECODER = json.JSONDecoder(strict=False)  # line breaks typed inside a string do no harm
_SPACE = re.compile(r"\s*")
JSON_START = re.compile(r'\s*+(?:\[\s*+)?\{\s*+"[^"\n]*+"\s*+:')


def read_json(text: str, source: str, one_a_line: bool) -> Table:
    try:
        values = _values(text, source)
        if len(values) == 1 and not (one_a_line and isinstance(values[0], dict)):
            return _table_of_value(values[0], source)
        return _table_of_records(values, source)
    except RecursionError:
        raise InputError(f"{source} is nested too deeply; give a flat list of records") from None


def _values(text: str, source: str) -> list[Any]:
    """One value or many, however they are spread over lines."""
    values, at = [], 0
    while (space := _SPACE.match(text, at)) and (at := space.end()) < len(text):
        try:
            value, at = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            cut = error.msg.startswith("Unterminated") or not text[error.pos :].strip()
            remedy = "the file looks truncated, so save or download it again" if cut else "correct it there"
            raise InputError(
                f"{source}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}); {remedy}"
            ) from None
        except ValueError:
            raise InputError(f"{source} holds a number with thousands of digits; put it in quotes") from None
        values.append(value)
    return values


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
