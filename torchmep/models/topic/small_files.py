"""The small files in which users name topics: YAML or JSON, or a table."""

import json
import re
from typing import Any

import yaml

from torchmep.core.errors import InputError
from torchmep.core.files import FilePath
from torchmep.corpus.files import decode, locate, read_bytes, require_within
from torchmep.corpus.tables.separated import separated_rows
from torchmep.corpus.tables.spreadsheets import WORKBOOK_SIGNATURES, sheet_rows

Rows = list[list[str]]
_MOST_BYTES = 10_000_000
_MAPPING = re.compile(r"\s*(\{|#|---|[^,;\t\n]+:\s)")


class Pairs(list[tuple[Any, Any]]):
    """A mapping's items. A dictionary would silently keep only the last of two equal keys."""


class _Loader(yaml.BaseLoader):
    """Every value is text, so that "no" and "2020" stay words."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        return Pairs(self.construct_pairs(node, deep))


def read_small_file(path: FilePath) -> Pairs | Rows:
    """A mapping's items; or a table's filled rows and columns, without a title, each row as long as the longest."""
    source = locate(path)
    if source.is_dir():
        raise InputError(f"{source} is a folder; name a YAML, JSON, CSV or Excel file")
    require_within(source.stat().st_size, _MOST_BYTES, source)
    data, suffix = read_bytes(source), source.suffix.lower()
    if data.startswith(WORKBOOK_SIGNATURES):
        sheets = [rows for sheet in sheet_rows(data, source).values() if (rows := _filled(sheet))]
        if len(sheets) != 1:
            raise InputError(f"{source} has {len(sheets)} filled sheets; keep one")
        return sheets[0]
    text = decode(data, source)[0]
    if suffix not in (".json", ".yaml", ".yml") and (suffix in (".csv", ".tsv") or not _MAPPING.match(text)):
        if rows := _filled(separated_rows(text, str(source))[0]):
            return rows
        raise InputError(f"{source} is empty")
    try:
        content = json.loads(text, object_pairs_hook=Pairs) if suffix == ".json" else yaml.load(text, _Loader)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{source} cannot be read: {' '.join(str(error).split())[:200]}") from None
    if not isinstance(content, Pairs):
        raise InputError(f"{source} is no mapping; write a line for each topic, as in sport: [match, cup]")
    return content


def _filled(sheet: list[Any]) -> Rows:
    rows = [cells for row in sheet if any(cells := [" ".join(str(cell).split()) for cell in row.cells])]
    widths = [sum(map(bool, cells)) for cells in rows]
    rows = rows[next((place for place, width in enumerate(widths) if width > 1), 0) :]
    columns = sorted({place for cells in rows for place, cell in enumerate(cells) if cell})
    return [[cells[place] if place < len(cells) else "" for place in columns] for cells in rows]
