"""Large count files as blocks of documents."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from torchmep.corpus import limits
from torchmep.corpus.corpus import Corpus
from torchmep.corpus.counts.faults import CountText
from torchmep.corpus.counts.formats import CountFormat
from torchmep.corpus.counts.npz import Entries, npz_entries
from torchmep.corpus.counts.pairs import read_pairs
from torchmep.corpus.counts.reading import check_options, matrix_layout, pairs_layout, stated_ldac
from torchmep.corpus.counts.triples import entries_in, header_of
from torchmep.corpus.options import Options
from torchmep.corpus.pieces import TextFile, recut


def _count_texts(file: TextFile) -> Iterator[CountText]:
    for text, lines_before, is_last in recut(file, str(file.path)):
        yield CountText.of(file.path, text.encode(errors="replace"), lines_before, is_last)


def count_blocks(
    file: TextFile, kind: CountFormat, options: Options, scratch: Path
) -> Iterator[Corpus] | None:
    """None for a dense matrix, which is not streamed."""
    check_options(file.path, kind, options)
    if kind == CountFormat.NPZ:
        found = npz_entries(file.path)
        return found and _by_document(*found, file.path, kind, options, scratch)
    if kind not in (CountFormat.UCI, CountFormat.MATRIX_MARKET):
        return _pair_blocks(file, kind, options)
    if not (header := header_of(next(_count_texts(file)), kind == CountFormat.UCI, in_memory=False)):
        return None

    def entries() -> Iterator[Entries]:
        before = 0
        for text in _count_texts(file):
            rows, columns, counts = entries_in(text, header, before)
            before += len(rows)
            yield rows, columns, counts
            if header.symmetric:
                off = rows != columns
                yield columns[off], rows[off], counts[off]

    return _by_document(entries(), header.shape, header.promised, file.path, kind, options, scratch)


def _pair_blocks(file: TextFile, kind: CountFormat, options: Options) -> Iterator[Corpus]:
    """A first pass finds the lowest and the highest word, which say how the words are numbered."""
    is_ldac, extremes = stated_ldac(kind), []
    for text in _count_texts(file):
        pairs = read_pairs(text, is_ldac)
        is_ldac = pairs.labels is None
        extremes += [pairs.words.min(), pairs.words.max()] if len(pairs.words) else []
    layout = pairs_layout(replace(pairs, words=np.array(extremes, np.int32)), options)
    for text in _count_texts(file):
        yield layout.of_pairs(read_pairs(text, is_ldac))


def _by_document(
    entries: Iterable[Entries],
    shape: tuple[int, int],
    size: int,
    path: Path,
    kind: CountFormat,
    options: Options,
    scratch: Path,
) -> Iterator[Corpus]:
    """Entries may come in any order, so they are first dealt into a file for each run of documents."""
    layout = matrix_layout(shape, path, kind, options)
    documents, most = shape[layout.is_transposed], limits.PIECE_BYTES // 8
    height = max(1, min(documents * most // max(size, 1), most))
    for rows, columns, counts in entries:
        table = np.column_stack([columns, rows, counts] if layout.is_transposed else [rows, columns, counts])
        table = table.astype(np.int32)[np.argsort(table[:, 0] // height, kind="stable")]
        for run in np.split(table, np.flatnonzero(np.diff(table[:, 0] // height)) + 1) if len(table) else ():
            with (scratch / str(run[0, 0] // height)).open("ab") as file:
                file.write(run.data)
    for number in range(math.ceil(documents / height)):
        dealt, first = scratch / str(number), number * height
        dealt.touch()
        rows, columns, counts = np.fromfile(dealt, np.int32).reshape(-1, 3).T
        dealt.unlink()
        block = min(height, documents - first), layout.width
        yield layout.of_matrix(sparse.csr_matrix((counts.astype(np.int64), (rows - first, columns)), block))
