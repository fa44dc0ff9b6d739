"""Count matrices in one canonical form, and their columns matched by spelling."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from torchmep.core.errors import InputError
from torchmep.corpus.limits import require_shape
from torchmep.corpus.word_rules import with_rules_of


def canonical_counts(matrix: Any) -> sparse.csr_matrix:
    """A checked CSR copy with sorted indices and no duplicates or zeros; int32 if it can be, or float64."""
    matrix = _as_scipy_or_numpy(matrix)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"counts must be a numeric matrix of documents × words, not {matrix.dtype} of shape "
            f"{matrix.shape}; for texts, use Corpus.from_texts"
        )
    require_shape(matrix.shape[0], matrix.shape[1], "the count matrix")
    if not (sparse.issparse(matrix) and matrix.format == "csr"):
        entries = sparse.coo_matrix(matrix, dtype=np.float64)
        _require_weights(entries)
        matrix = entries.tocsr()
    _require_weights(matrix)
    # A new wrapper, since the caller's may remember a canonical form that an edit has undone.
    matrix = sparse.csr_matrix((matrix.data, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)
    if not matrix.has_canonical_format:
        matrix.data = matrix.data.astype(np.float64)  # narrow integers would wrap around
        matrix.sum_duplicates()
    values = matrix.data
    fits = values.max(initial=0).item() <= np.iinfo(np.int32).max
    whole = fits and (values.dtype.kind != "f" or bool((values == np.floor(values)).all()))
    matrix.data = values.astype(np.int32 if whole else np.float64)
    if not values.all():
        matrix.eliminate_zeros()
    return matrix


def _as_scipy_or_numpy(matrix: Any) -> Any:
    torch = sys.modules.get("torch")  # whoever holds a tensor has imported torch
    if torch is not None and isinstance(matrix, torch.Tensor):
        matrix = matrix.detach().cpu()
        matrix = matrix.double() if matrix.is_floating_point() else matrix
        if matrix.layout == torch.strided or matrix.ndim != 2:
            return matrix.to_dense().numpy()
        entries = matrix.to_sparse_coo().coalesce()
        return sparse.coo_matrix((entries.values().numpy(), entries.indices().numpy()), tuple(matrix.shape))
    if sparse.issparse(matrix):
        return matrix
    try:
        dense = np.asarray(matrix)
        return dense.astype(np.float32) if dense.dtype == np.float16 else dense
    except ValueError:
        raise InputError("the rows of the count matrix differ in length; give each word a column") from None


def _require_weights(matrix: Any) -> None:
    values = matrix.data
    if values.size and not (values.min() >= 0 and np.isfinite(values.max())):
        entries = matrix.tocoo()
        at = np.flatnonzero(~(np.isfinite(values) & (values >= 0)))[0]
        raise InputError(
            f"the count in row {entries.row[at]}, column {entries.col[at]} (from 0) is {values[at]}; "
            "counts must be finite and not negative"
        )


def distinct_words(words: Iterable[Any]) -> list[str]:
    """`words` as a list. A dict is word → column, as scikit-learn's `vocabulary_` is."""
    if isinstance(words, str | bytes | set | frozenset) or not isinstance(words, Iterable):
        raise InputError(f"the vocabulary must be a list of words, not a {type(words).__name__}")
    if hasattr(words, "items") and hasattr(words, "keys") and not hasattr(words, "dtype"):
        # gensim's Dictionary runs the other way: column → word.
        pairs = [(value, key) if isinstance(key, str) else (key, value) for key, value in words.items()]
        if {column for column, _ in pairs} != set(range(len(pairs))):
            raise InputError("the vocabulary's columns must run from 0 without gaps; give a list of words")
        words = [word for _, word in sorted(pairs)]
    listed = list(map(str, words))
    if len(set(listed)) < len(listed):
        first_seen: dict[str, int] = {}
        for number, word in enumerate(listed, 1):
            if first_seen.setdefault(word, number) != number:
                raise InputError(
                    f"the vocabulary has {word!r} twice, as words {first_seen[word]} and {number}; "
                    "give each word once"
                )
    return with_rules_of(words, listed)


def rearranged(counts: sparse.csr_matrix, sources: Sequence[int] | np.ndarray) -> sparse.csr_matrix:
    """The matrix whose column j is column `sources[j]` of `counts`, or empty where that is -1."""
    sources = np.asarray(sources, dtype=np.int64)
    found = np.flatnonzero(sources >= 0)
    picked = counts[:, sources[found]]
    moved = sparse.csr_matrix(
        (picked.data, found.astype(picked.indices.dtype)[picked.indices], picked.indptr),
        shape=(counts.shape[0], len(sources)),
    )
    moved.sort_indices()
    return moved
