"""A table with named columns, and the documents in it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from torchmep.corpus.documents import Documents, is_missing, quoted
from torchmep.corpus.limits import require_cells
from torchmep.corpus.options import Options
from torchmep.corpus.tables.layout import (
    SAMPLED_ROWS,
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


class Header(NamedTuple):
    cells: list[Any]  # as the file has them; empty without a header
    names: list[Any]  # one a field
    width: int


@dataclass
class Table:
    source: str  # for messages
    columns: dict[str, list[Any]]
    notes: list[str] = field(default_factory=list)
    header: Header | None = None

    @classmethod
    def of_rows(cls, source: str, rows: list[Row], column: str | None = None) -> "Table":
        """Find the header among `rows`. `column` is a name that it is known to hold."""
        filled = list(islice(filter(_is_filled, rows), SAMPLED_ROWS))
        if not filled:
            raise InputError(f"{source} is empty; give a table with a row a document")
        first, has_header = find_header(filled, column)
        names = cells = list(filled[first].cells) if has_header else []
        body = _body(rows[rows.index(filled[first]) + has_header :], cells)
        if cells and not is_id_name(cells[0]) and _has_row_numbers(body, len(cells)):
            names = ["", *cells]
        header = Header(cells, names, len(names) or max(len(row.cells) for row in body[:3]))
        where = f"row {filled[first].number}" if has_header else "none found"
        skipped = f"; rows skipped above the table: {first}" if first else ""
        return cls(source, _columns(source, body, header), [f"Header: {where}{skipped}."], header)

    def continued(self, rows: list[Row]) -> "Table":
        """Further rows under this table's header."""
        assert self.header is not None
        return Table(self.source, _columns(self.source, _body(rows, self.header.cells), self.header))

    def documents(self, options: Options) -> Documents:
        return next(documents_of([self], options))


def documents_of(parts: Iterable[Table], options: Options) -> Iterator[Documents]:
    """The parts of one table. The first decides which columns are the text and the id."""
    text = identifier = None
    spellings: dict[str, str] = {}
    for table in parts:
        source, columns, notes, is_first = table.source, table.columns, list(table.notes), text is None
        if not any(columns.values()):
            if is_first:
                raise InputError(f"{source} has no rows of data; give a table with a row a document")
            continue
        if text is None:
            text = text_column(columns, options.column, source)
            notes.append(f"Text: column {quoted(text)} (data.column).")
            spellings = {name.strip().lower(): name for name in columns}
            first_names = list(columns)
        else:  # records may lack a key, or spell it in another case
            gaps = [None] * len(next(iter(columns.values())))
            columns = dict.fromkeys(first_names, gaps) | {
                name if name in first_names else spellings.get(name.strip().lower(), name): values
                for name, values in columns.items()
            }
        extras = (0, is_units_row, "a row of units"), (-1, is_total_row, "a row of totals")
        for place, is_extra, what in extras if is_first else extras[1:]:
            if (
                len(columns[text]) > is_first
                and is_blank(columns[text][place])
                and is_extra(list(columns.values()))
            ):
                columns = {name: values[:-1] if place else values[1:] for name, values in columns.items()}
                notes.append(f"Skipped {what}.")
        if is_first:
            is_mallet = text == _UNNAMED_THREE[2] and options.id is None and _is_mallet(columns)
        columns = dict(zip(("id", "label", text), columns.values(), strict=True)) if is_mallet else columns
        if is_first and (identifier := id_column(columns, options.id, text, source)) is not None:
            notes.append(f"Ids: column {quoted(identifier)} (data.id).")
        ids = (
            None
            if identifier is None
            else ["" if is_missing(value) else value for value in columns[identifier]]
        )
        others = {name: values for name, values in columns.items() if name not in (text, identifier)}
        yield Documents(_as_texts(columns[text]), ids, others, notes)


def _is_filled(row: Row) -> bool:
    return not all(map(is_blank, row.cells))


def _body(rows: list[Row], header: list[Any]) -> list[Row]:
    filled = list(filter(_is_filled, rows))
    if sum(not is_blank(name) for name in header) == 1 and filled and not is_blank(header[0]):
        # In a lone column, an empty cell is an empty document.
        return [row for row in rows if row.number <= filled[-1].number and row.cells]
    return [row for row in filled if row.cells != header]  # files that were joined repeat their header


def _columns(source: str, body: list[Row], header: Header) -> dict[str, list[Any]]:
    _check_widths(source, body, header.width)
    names = header.names
    width = max(len(names), max((len(row.cells) for row in body), default=0))
    require_cells(len(body), width, source)
    columns: dict[str, list[Any]] = {}
    for place in range(width):
        name = "" if place >= len(names) else " ".join(str(names[place]).split())
        values = [row.cells[place] if place < len(row.cells) else "" for row in body]
        if name or not all(map(is_blank, values)):
            columns[name if name and name not in columns else _spare_name(name, place, columns)] = values
    return columns


def _is_mallet(columns: dict[str, list[Any]]) -> bool:
    """Without a header, two fields before the text are a name and a label, if the first varies more."""
    if list(columns) != _UNNAMED_THREE:
        return False
    names, labels, _ = (set(map(str, values)) for values in columns.values())
    return len(names) > len(labels)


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
