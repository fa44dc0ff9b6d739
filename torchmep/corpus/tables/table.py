"""A table with named columns, and the documents in it."""

from dataclasses import dataclass, field
from typing import Any

from torchmep.corpus.documents import Documents, is_missing, quoted
from torchmep.corpus.limits import require_cells
from torchmep.corpus.options import Options
from torchmep.corpus.tables.layout import (
    TITLE_ROWS,
    Row,
    find_header,
    id_column,
    is_blank,
    is_broken_off,
    is_id_name,
    is_total_row,
    is_units_row,
    text_column,
)
from torchmep.errors import InputError

_UNNAMED_THREE = ["column 1", "column 2", "column 3"]


@dataclass
class Table:
    source: str  # for messages
    columns: dict[str, list[Any]]
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of_rows(cls, source: str, rows: list[Row], column: str | None = None) -> "Table":
        """Find the header among `rows`. `column` is a name that it is known to hold."""
        filled = [row for row in rows if not all(map(is_blank, row.cells))]
        if not filled:
            raise InputError(f"{source} is empty; give a table with a row a document")
        first, has_header = find_header(filled, column)
        names = list(filled[first].cells) if has_header else []
        body = filled[first + has_header :]
        if sum(not is_blank(name) for name in names) == 1 and body and not is_blank(names[0]):
            # In a lone column, an empty cell is an empty document.
            body = [row for row in rows if filled[first].number < row.number <= body[-1].number and row.cells]
        elif names:  # files that were joined repeat their header
            body = [row for row in body if row.cells != names]
        if names and not is_id_name(names[0]) and _has_row_numbers(body, len(names)):
            names.insert(0, "")
        _check_widths(source, body, len(names) or max(len(row.cells) for row in body[:3]))
        width = max(len(names), max((len(row.cells) for row in body), default=0))
        require_cells(len(body), width, source)
        columns: dict[str, list[Any]] = {}
        for place in range(width):
            name = "" if place >= len(names) else " ".join(str(names[place]).split())
            values = [row.cells[place] if place < len(row.cells) else "" for row in body]
            if name or not all(map(is_blank, values)):
                columns[name if name and name not in columns else _spare_name(name, place, columns)] = values
        where = f"row {filled[first].number}" if has_header else "none found"
        skipped = f"; rows skipped above the table: {first}" if first else ""
        return cls(source, columns, [f"Header: {where}{skipped}."])

    def documents(self, options: Options) -> Documents:
        if not any(self.columns.values()):
            raise InputError(f"{self.source} has no rows of data; give a table with a row a document")
        text = text_column(self.columns, options.column, self.source)
        notes = [*self.notes, f"Text: column {quoted(text)} (data.column)."]
        columns = self.columns
        for place, is_extra, what in (
            (0, is_units_row, "a row of units"),
            (-1, is_total_row, "a row of totals"),
        ):
            if len(columns[text]) > 1 and is_blank(columns[text][place]) and is_extra(list(columns.values())):
                columns = {name: values[:-1] if place else values[1:] for name, values in columns.items()}
                notes.append(f"Skipped {what}.")
        if list(columns) == _UNNAMED_THREE and text == _UNNAMED_THREE[2] and options.id is None:
            columns = _as_mallet(columns)
        identifier = id_column(columns, options.id, text, self.source)
        ids = None
        if identifier is not None:
            ids = ["" if is_missing(value) else value for value in columns[identifier]]
            notes.append(f"Ids: column {quoted(identifier)} (data.id).")
        others = {name: values for name, values in columns.items() if name not in (text, identifier)}
        return Documents(_as_texts(columns[text]), ids, others, notes)


def _as_mallet(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """Without a header, two fields before the text are a name and a label, if the first varies more."""
    names, labels, texts = columns.values()
    if len(set(map(str, names))) <= len(set(map(str, labels))):
        return columns
    return {"id": names, "label": labels, _UNNAMED_THREE[2]: texts}


def _has_row_numbers(body: list[Row], named: int) -> bool:
    """R's write.table numbers the rows in a first field that the header leaves out."""
    return (
        bool(body)
        and all(
            len(row.cells) == named + 1 and row.cells[0] == str(number) for number, row in enumerate(body, 1)
        )
        and not all(is_blank(row.cells[-1]) for row in body)
    )


def _check_widths(source: str, body: list[Row], width: int) -> None:
    whole = [row for row in body[:TITLE_ROWS] if len(row.cells) >= width]
    for row in body:
        if len(row.cells) < width and is_broken_off(row, whole):
            raise InputError(
                f"{source}, line {row.number}: {len(row.cells)} of {width} fields; put quotes around "
                "text that holds a line break, or remove the line if it is a remark"
            )
        if len(row.cells) > width and not all(map(is_blank, row.cells[width:])):
            raise InputError(
                f"{source}, line {row.number}: {len(row.cells)} fields where {width} are expected; "
                "put quotes around text that holds the separator"
            )


def _spare_name(name: str, place: int, taken: dict[str, Any]) -> str:
    spare = f"{name} {place + 1}" if name else f"column {place + 1}"
    while spare in taken:
        spare += "'"
    return spare


def _as_texts(cells: list[Any]) -> list[Any]:
    """Lists of tokens stay lists. Lists of sentences or paragraphs are joined."""
    texts = [
        [str(part) for part in cell] if isinstance(cell, list) else "" if is_missing(cell) else str(cell)
        for cell in cells
    ]
    parts = [part for text in texts[:100] if isinstance(text, list) for part in text]
    are_tokens = 2 * sum(" " in part for part in parts) < len(parts)
    if are_tokens and not any(text and isinstance(text, str) for text in texts):
        return texts
    return [text if isinstance(text, str) else " ".join(text) for text in texts]
