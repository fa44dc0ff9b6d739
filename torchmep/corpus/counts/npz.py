"""SciPy's sparse .npz. Nothing is unpickled."""

import zipfile
import zlib
from io import BytesIO
from pathlib import Path
from tokenize import TokenError

import numpy as np
from scipy import sparse

from torchmep.corpus.counts.faults import count_fault
from torchmep.corpus.files import damaged, open_zip
from torchmep.corpus.limits import require_shape
from torchmep.errors import InputError

_UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, EOFError, OSError)
_BROKEN_ARCHIVE = (zipfile.BadZipFile, zlib.error, RuntimeError, MemoryError, TokenError, SyntaxError)


def read_npz(data: bytes, path: Path) -> sparse.csr_matrix:
    if "format.npy" not in open_zip(data, path).namelist():
        raise InputError(f"{path} holds no sparse matrix; save the counts with scipy.sparse.save_npz")
    try:
        matrix = sparse.load_npz(BytesIO(data))  # loads with allow_pickle=False
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
            raise ValueError(f"it holds {matrix.dtype} of shape {matrix.shape}")
        if hasattr(matrix, "check_format"):  # an index out of range would crash compiled code
            matrix.check_format(full_check=True)
    except _UNREADABLE + _BROKEN_ARCHIVE as error:
        raise damaged(path, "sparse matrix", error) from None
    require_shape(matrix.shape[0], matrix.shape[1], str(path))
    matrix = sparse.csr_matrix(matrix if matrix.format == "csr" else matrix.astype(np.float64))
    values = matrix.data
    faulty = values < 0
    if values.dtype.kind == "f":
        faulty |= ~np.isfinite(values) | (values != np.floor(values))
    if faulty.any():
        entry = int(faulty.argmax())
        row = np.searchsorted(matrix.indptr, entry, side="right")
        raise InputError(f"{path}, document {row}: {count_fault(float(values[entry]))}")
    return matrix
