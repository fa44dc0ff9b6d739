"""Parquet files."""

from pathlib import Path

from torchmep.corpus import limits
from torchmep.corpus.files import damaged, require_size
from torchmep.corpus.tables.table import Table


def read_parquet(data: bytes, path: Path) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        about = file.metadata
        limits.require_cells(about.num_rows, about.num_columns, str(path))
        size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        require_size(size, limits.unpacked_limit(len(data)), path)
        columns = file.read(use_threads=False).flatten().to_pydict()
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise damaged(path, "Parquet file", error) from None
    if "__index_level_0__" in columns:  # pandas' unnamed index
        columns = {"column 1": columns.pop("__index_level_0__"), **columns}
    return Table(str(path), columns)
