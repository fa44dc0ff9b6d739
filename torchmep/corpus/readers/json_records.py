"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from torchmep.core.errors import InputError
from torchmep.corpus import limits
from torchmep.corpus.pieces import Piece
from torchmep.corpus.readers.source import TABLE_KEYS, Format, Source
from torchmep.corpus.tables.nested import tables_of_values
from torchmep.corpus.tables.table import Table

_LINES_SUFFIXES = (".jsonl", ".ndjson")
_DECODER = json.JSONDecoder(strict=False)  # line breaks typed inside a string do no harm
_SPACE, _SPACE_OR_COMMA, _OPENING = map(re.compile, (r"[\s;]*", r"[\s,]*", r"\s*\["))
_LONGEST_TOKEN = 32
JSON_START = re.compile(r'\s*+(?:\[\s*+){0,2}(?:\{\s*+"[^"\n]*+"\s*+:|\[\s*+"(?:[^"\\\n]|\\.)*+"\s*+,\s*+")')
# A Twitter archive saves its JSON as a script.
_ASSIGNMENT = re.compile(r"\s*+(?:window\.|var |let |const |Grailbird\.)[\w.]++ *+=(?=\s*+[\[{])")
# Escapes that no sound text has: "Ã©" for "é", or a letter and a control character.
_ESCAPED_BYTES = re.compile(
    r"\\u00(?:[cC][23]\\u00[89abAB]|[c-fC-F].\\u00[89]|[dD][0189]\\u00[abAB].\\u00[dD])"
)


def claims(source: Source) -> bool:
    return source.suffix in (".json", *_LINES_SUFFIXES) or bool(
        JSON_START.match(source.head) or _ASSIGNMENT.match(source.head)
    )


def read(source: Source) -> Iterator[Table]:
    source.account.unit = "record"
    try:
        yield from tables_of_values(_batches(source), str(source.path), source.options, source.account)
    except RecursionError:
        raise InputError(f"{source.path} is nested too deeply; give a flat list of records") from None


def _batches(source: Source) -> Iterator[list[Any] | dict[str, Any]]:
    """Lists of values: a long list, or many values in a row, comes in parts. One object comes whole."""
    name, one_a_line = str(source.path), source.suffix in _LINES_SUFFIXES
    first = next(pieces := iter(source.pieces))
    if script := _ASSIGNMENT.match(first.text):
        first = first._replace(text=" " * script.end() + first.text[script.end() :])
    is_one_value = not first.is_last and not one_a_line and not _values(first, 0, source, False)[0]
    opening = _OPENING.match(first.text) if is_one_value else None
    if is_one_value and not opening:
        first = Piece("".join(piece.text for piece in chain([first], pieces)))
    if first.is_last:
        values = _values(first, 0, source, False)[0]
        is_wrapped = len(values) == 1 and isinstance(values[0], list if one_a_line else list | dict)
        yield values[0] if is_wrapped else values
        return
    carried, at = "", opening.end() if opening else 0
    for text, lines_before, is_last in chain([first], pieces):
        piece = Piece(carried + text, lines_before - carried.count("\n"), is_last)
        values, end = _values(piece, at, source, in_list=bool(opening))
        carried, at = piece.text[end:], 0
        if len(carried) > limits.MAX_LINE_LENGTH or (is_last and opening and carried.strip("; \n") != "]"):
            raise InputError(
                f"{name} has a list or a quote that never closes; it looks truncated, so save it again"
            )
        if values:
            yield values


def _values(piece: Piece, at: int, source: Source, in_list: bool) -> tuple[list[Any], int]:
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
                f"{source.path}, line {piece.lines_before + error.lineno}, column {error.colno}: "
                f"not valid JSON ({error.msg}); {remedy}"
            ) from None
        except ValueError:
            raise InputError(
                f"{source.path} holds a number with thousands of digits; put it in quotes"
            ) from None
        if not piece.is_last and end > len(text) - _LONGEST_TOKEN:  # a number may go on
            break
        values.append(value)
        at = end
    if _ESCAPED_BYTES.search(text):
        source.account.note(
            "Letters that were saved as their UTF-8 bytes, as Facebook saves them, were decoded."
        )
        return _decoded_again(values), at
    return values, at


def _decoded_again(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_decoded_again, value))
    if isinstance(value, dict):
        return {_decoded_again(key): _decoded_again(item) for key, item in value.items()}
    if isinstance(value, str) and not value.isascii():
        with suppress(UnicodeError):
            return value.encode("latin-1").decode()
    return value


FORMAT = Format(
    "json",
    "the JSON file",
    claims,
    read,
    options=(*TABLE_KEYS, "records", "header", "encoding"),
    gives_tables=True,
)
