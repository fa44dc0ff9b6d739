"""A count file and its vocabulary, as a corpus."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from scipy import sparse

from torchmep.corpus.corpus import Corpus
from torchmep.corpus.counts.faults import CountText
from torchmep.corpus.counts.formats import CountFormat
from torchmep.corpus.counts.npz import read_npz
from torchmep.corpus.limits import require_shape
from torchmep.corpus.options import Options
from torchmep.corpus.vocabulary_files import read_vocabulary, vocabulary_beside
from torchmep.errors import InputError

if TYPE_CHECKING:
    from torchmep.corpus.counts.pairs import Pairs

_FIRST_INDEX = {CountFormat.NPZ: 0, CountFormat.UCI: 1, CountFormat.MATRIX_MARKET: 1}


@dataclass(frozen=True)
class Layout:
    """What a count file's rows and columns are."""

    width: int
    words: list[str] | None
    notes: tuple[str, ...]
    counted_words: list[str] | None
    first_index: int = 0
    is_transposed: bool = False

    def of_matrix(self, matrix: sparse.csr_matrix) -> Corpus:
        """`matrix` has the documents as rows."""
        corpus = replace(Corpus.from_counts(matrix, self.words), notes=self.notes)
        return corpus if self.counted_words is None else corpus.with_vocabulary(self.counted_words)

    def of_pairs(self, pairs: "Pairs") -> Corpus:
        corpus = self.of_matrix(pairs.matrix(self.first_index, self.width))
        return corpus if pairs.labels is None else replace(corpus, _metadata={"label": pairs.labels})


def corpus_of_npz(data: bytes, path: Path, options: Options) -> Corpus:
    check_options(path, CountFormat.NPZ, options)
    return _corpus_of_matrix(read_npz(data, path), path, CountFormat.NPZ, options)


def corpus_of_count_text(data: bytes, path: Path, kind: CountFormat, options: Options) -> Corpus:
    # These two load Numba.
    from torchmep.corpus.counts.pairs import read_pairs
    from torchmep.corpus.counts.triples import read_triples

    check_options(path, kind, options)
    file = CountText.of(path, data)
    if kind in (CountFormat.UCI, CountFormat.MATRIX_MARKET):
        return _corpus_of_matrix(read_triples(file, kind == CountFormat.UCI), path, kind, options)
    pairs = read_pairs(file, stated_ldac(kind))
    return pairs_layout(pairs, options).of_pairs(pairs)


def stated_ldac(kind: CountFormat) -> bool | None:
    return None if kind == CountFormat.PAIRS else kind == CountFormat.LDAC


def check_options(path: Path, kind: CountFormat, options: Options) -> None:
    is_open = options.first_index == _FIRST_INDEX.get(kind, options.first_index)
    options.allow_only(
        f"{path}, which holds counts ({kind})", "vocabulary", "encoding", *["first_index"] * is_open
    )


def _vocabulary(path: Path, options: Options, size: int | None) -> tuple[list[str] | None, str]:
    """The words of the file's columns, if anything names them, and where they came from."""
    file = options.vocabulary if isinstance(options.vocabulary, str | PathLike) else vocabulary_beside(path)
    if file is not None:
        return read_vocabulary(file, options.encoding, size), str(file)
    counted = options.counted_words
    if counted is None or all(word.isdigit() for word in counted):  # numbered columns match by number
        return None, "none found, so words are column numbers"
    if isinstance(options.vocabulary, list):
        return options.vocabulary, "the given list"
    raise InputError(
        f"{path} has no vocabulary, so its words cannot be matched by spelling; set data.vocabulary"
    )


def _layout(width: int, words: list[str] | None, source: str, notes: list[str], options: Options) -> Layout:
    return Layout(width, words, (*notes, f"Vocabulary: {source} (data.vocabulary)."), options.counted_words)


def pairs_layout(pairs: "Pairs", options: Options) -> Layout:
    words, source = _vocabulary(pairs.file.path, options, None)
    size, first = None if words is None else len(words), options.first_index
    if first is None:
        first = pairs.first_index(size, must_be_sure=bool(words or options.counted_words))
    kind = CountFormat.LDAC if pairs.labels is None else CountFormat.SVMLIGHT
    notes = [f"Format: {kind}, with words counted from {first} (data.first_index)."]
    width = int(pairs.words.max(initial=first - 1)) + 1 - first if size is None else size
    return replace(_layout(width, words, source, notes, options), first_index=first)


def matrix_layout(shape: tuple[int, int], path: Path, kind: CountFormat, options: Options) -> Layout:
    rows, width = shape
    words, source = _vocabulary(path, options, width)
    notes = [f"Format: {kind}."]
    if words is None or len(words) == width:
        require_shape(0, width, str(path))
        return _layout(width, words, source, notes, options)
    if len(words) != rows or kind == CountFormat.UCI:
        raise InputError(
            f"{path} has {width:,} words and its vocabulary ({source}) has {len(words):,}; "
            "name the right one in data.vocabulary"
        )
    notes.append("The rows are as many as the words, so each column is a document.")
    return replace(_layout(rows, words, source, notes, options), is_transposed=True)


def _corpus_of_matrix(matrix: sparse.csr_matrix, path: Path, kind: CountFormat, options: Options) -> Corpus:
    layout = matrix_layout(matrix.shape, path, kind, options)
    return layout.of_matrix(matrix.T if layout.is_transposed else matrix)
