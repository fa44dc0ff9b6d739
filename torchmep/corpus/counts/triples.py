"""UCI bag of words and Matrix Market: sizes, then an entry a line as `document word count`."""

import re

import numpy as np
from scipy import sparse

from torchmep.corpus.counts.faults import CountText
from torchmep.corpus.counts.scanner import SOUND, scan_rows
from torchmep.corpus.documents import quoted
from torchmep.corpus.limits import MAX_EMPTY_DOCUMENTS, require_shape
from torchmep.errors import InputError

_SIZE = re.compile(rb"(?:\s++|[%#][^\n]*+)*+([0-9]{1,30})(?=\s)")


def read_uci(file: CountText) -> sparse.csr_matrix:
    return _read_entries(file, numbers=3, symmetric=False)


def read_matrix_market(file: CountText) -> sparse.csr_matrix:
    banner = file.data.lstrip()[:200].partition(b"\n")[0].decode(errors="replace")
    storage, values, symmetry = [*banner.lower().split(), *[""] * 5][2:5]
    if values not in ("integer", "unsigned-integer", "real", "double", "pattern") or (
        storage,
        symmetry,
    ) not in (
        ("coordinate", "general"),
        ("coordinate", "symmetric"),
        ("array", "general"),
    ):
        raise file.fault(
            0, f"{quoted(banner)} is no matrix of counts; save it as 'coordinate integer general'"
        )
    if storage == "coordinate":
        return _read_entries(file, 2 if values == "pattern" else 3, symmetry == "symmetric")
    (documents, width), at = _sizes(file, 2)
    by_column = _fields(file, at, 1, documents * width, "one count")[0]
    return sparse.csr_matrix(by_column.reshape(width, documents).T)


def _sizes(file: CountText, number: int) -> tuple[list[int], int]:
    """The header's sizes, and the offset after them."""
    sizes, at = [], 0
    for _ in range(number):
        if not (match := _SIZE.match(file.data, at)):
            raise file.fault(at, "expected the numbers of documents, words and entries; check the header")
        sizes.append(int(match[1]))
        at = match.end()
    require_shape(sizes[0], sizes[1], str(file.path))
    return sizes, at


def _fields(file: CountText, at: int, numbers: int, promised: int, expected: str) -> np.ndarray:
    # A false header must not decide how much memory is taken. A number takes two bytes at least.
    fields = np.empty((numbers, min(promised, len(file.data) // (2 * numbers))), np.int32)
    lines, fault = scan_rows(file.array, at, fields)
    if fault != SOUND and lines == promised:
        raise file.fault(
            fault, f"more entries than the {promised:,} that the header promises; correct the header"
        )
    if fault != SOUND:
        raise file.malformed(fault, expected)
    if lines < promised:
        raise file.fault(
            len(file.data) - 1,
            f"the file ends after {lines:,} of the {promised:,} entries that its header promises; "
            "it looks truncated, so save or download it again",
        )
    return fields


def _read_entries(file: CountText, numbers: int, symmetric: bool) -> sparse.csr_matrix:
    (documents, width, promised), at = _sizes(file, 3)
    if documents - promised > MAX_EMPTY_DOCUMENTS:
        raise file.fault(
            0, f"claims {documents:,} documents and only {promised:,} entries; correct the header"
        )
    fields = _fields(file, at, numbers, promised, "a document, a word and a count")
    for numbered, size, what in ((fields[0], documents, "document"), (fields[1], width, "word")):
        if promised and not 1 <= numbered.min() <= numbered.max() <= size:
            entry = int(((numbered < 1) | (numbered > size)).argmax())
            # Scanning again with room for only the earlier entries stops at this one.
            offset = scan_rows(file.array, at, np.empty((numbers, entry), np.int32))[1]
            raise file.fault(
                offset,
                f"{what} {numbered[entry]:,} is outside the header's 1 to {size:,}; correct one of them",
            )
    rows, columns = fields[0], fields[1]
    counts = fields[2] if numbers == 3 else np.ones(promised, np.int32)
    columns -= 1
    if (rows[1:] >= rows[:-1]).all():  # the usual order is already that of CSR
        starts = np.searchsorted(rows, np.arange(documents + 1, dtype=np.int32), side="right")
        matrix = sparse.csr_matrix((counts, columns, starts), shape=(documents, width))
    else:
        matrix = sparse.csr_matrix((counts.astype(np.int64), (rows - 1, columns)), shape=(documents, width))
    if symmetric:
        if documents != width:
            raise InputError(f"{file.path} claims to be symmetric and is not square; correct its header")
        matrix = (matrix + sparse.tril(matrix, -1).T + sparse.triu(matrix, 1).T).tocsr()
    return matrix
