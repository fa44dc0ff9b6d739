"""Excel and OpenDocument workbooks."""

import re
import zipfile
import zlib
from io import BytesIO
from pathlib import Path
from typing import Any

from torchmep.corpus import limits
from torchmep.corpus.documents import listed, quoted
from torchmep.corpus.files import damaged, open_zip
from torchmep.corpus.options import Options
from torchmep.corpus.tables.layout import Row, is_blank, named, text_candidates, word_rates
from torchmep.corpus.tables.table import Table
from torchmep.errors import InputError

WORKBOOK_SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
REMARK_ROWS = 10  # a sheet this short, with a fifth of another's words, only holds remarks
_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+[0-9]+:([A-Z]{1,3})([0-9]{1,9})"')


def sheet_rows(data: bytes, path: Path, sheet: str | None = None) -> dict[str, list[Row]]:
    """The rows of every visible sheet, or of the one named."""
    import python_calamine as calamine

    try:
        if data.startswith(b"PK"):
            _check_extent(open_zip(data, path), path)
        workbook = calamine.CalamineWorkbook.from_filelike(BytesIO(data))
        names = [
            about.name
            for about in workbook.sheets_metadata
            if about.visible == calamine.SheetVisibleEnum.Visible
            and about.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        if sheet is not None:
            names = [named(workbook.sheet_names, sheet, "sheet", str(path))]
        return {name: _rows(workbook.get_sheet_by_name(name, load_merged_cells=False)) for name in names}
    except calamine.PasswordError:
        raise InputError(f"{path} is protected by a password; save a copy without one") from None
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError) as error:
        raise damaged(path, "spreadsheet", error) from None


def _check_extent(archive: zipfile.ZipFile, path: Path) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away can exhaust the memory."""
    for member in archive.namelist():
        if member.startswith("xl/worksheets/") and (
            last := _LAST_CELL.search(archive.open(member).read(4096))
        ):
            width = sum(26**place * (letter - ord("A") + 1) for place, letter in enumerate(last[1][::-1]))
            limits.require_cells(int(last[2]), width, f"a sheet of {path}")


def _rows(sheet: Any) -> list[Row]:
    first = sheet.start[0] + 1 if sheet.start else 1
    return [Row(number, list(map(_as_typed, cells))) for number, cells in enumerate(sheet.to_python(), first)]


def _as_typed(cell: Any) -> Any:
    """Spreadsheets store 7 as 7.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def read_workbook(data: bytes, path: Path, options: Options) -> Table:
    tables = {
        name: Table.of_rows(f"sheet {quoted(name)} of {path}", rows, options.column)
        for name, rows in sheet_rows(data, path, options.sheet).items()
        if not all(is_blank(cell) for row in rows for cell in row.cells)
    }
    if not tables:
        raise InputError(f"{path} has no filled sheet to read; check the file and data.sheet")
    names = list(tables) if len(tables) == 1 else _text_sheets(tables, options.column) or list(tables)
    if len(names) > 1:
        raise InputError(f"in {path}, the text could be on the sheets {listed(names)}; set data.sheet to one")
    tables[names[0]].notes.insert(0, f"Sheet: {quoted(names[0])} (data.sheet).")
    return tables[names[0]]


def _text_sheets(tables: dict[str, Table], column: str | None) -> list[str]:
    if column is not None:
        return [name for name, table in tables.items() if column.lower() in map(str.lower, table.columns)]
    sizes = {}
    for name, table in tables.items():
        for text in text_candidates(table.columns)[:1]:
            rows = len(table.columns[text])
            sizes[name] = rows, rows * word_rates(table.columns)[text]
    most_words = max((words for _, words in sizes.values()), default=0)
    return [name for name, (rows, words) in sizes.items() if rows > REMARK_ROWS or 5 * words > most_words]
