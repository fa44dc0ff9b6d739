"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torchmep.corpus import limits
from torchmep.corpus.files import damaged, read_bytes, require_size, require_within
from torchmep.corpus.tables.table import Table

SIGNATURE = b"PAR1"
_MOST_ROWS = 50_000  # at a time


@contextmanager
def _opened(source: bytes | Path, path: Path) -> Iterator[tuple[Any, int]]:
    """The file, and the size of its columns once unpacked."""
    import pyarrow
    import pyarrow.parquet

    try:
        stream = pyarrow.BufferReader(source) if isinstance(source, bytes) else source
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        yield (
            file,
            sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups)),
        )
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise damaged(path, "Parquet file", error) from None


def _table(arrow: Any, path: Path) -> Table:
    columns = arrow.flatten().to_pydict()
    if "__index_level_0__" in columns:  # pandas' unnamed index
        columns = {"column 1": columns.pop("__index_level_0__"), **columns}
    return Table(str(path), columns)


def read_parquet(data: bytes, path: Path) -> Table:
    with _opened(data, path) as (file, size):
        limits.require_cells(file.metadata.num_rows, file.metadata.num_columns, str(path))
        require_size(size, limits.unpacked_limit(len(data)), path)
        return _table(file.read(use_threads=False), path)


def parquet_tables(path: Path) -> Iterator[Table]:
    """The table in parts."""
    import pyarrow

    with path.open("rb") as start:
        is_packed = start.read(4) != SIGNATURE
    with _opened(read_bytes(path) if is_packed else path, path) as (file, size):
        require_within(size, limits.streamed_limit(path.stat().st_size), path)
        rows = min(file.metadata.num_rows * limits.PIECE_BYTES // max(size, 1) + 1, _MOST_ROWS)
        for batch in file.iter_batches(rows, use_threads=False):
            yield _table(pyarrow.Table.from_batches([batch]), path)
