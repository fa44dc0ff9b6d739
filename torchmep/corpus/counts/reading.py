"""A count file and its vocabulary, as a corpus."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from scipy import sparse

from torchmep.corpus.corpus import Corpus
from torchmep.corpus.counts.faults import CountText
from torchmep.corpus.counts.formats import CountFormat
from torchmep.corpus.counts.npz import read_npz
from torchmep.corpus.options import Options
from torchmep.corpus.vocabulary_files import read_vocabulary, vocabulary_beside
from torchmep.errors import InputError


def corpus_of_npz(data: bytes, path: Path, options: Options) -> Corpus:
    _check_options(path, CountFormat.NPZ, options, first_index=0)
    return _corpus_of_matrix(read_npz(data, path), path, CountFormat.NPZ, options)


def corpus_of_count_text(data: bytes, path: Path, kind: CountFormat, options: Options) -> Corpus:
    # These two load Numba.
    from torchmep.corpus.counts.pairs import read_pairs
    from torchmep.corpus.counts.triples import read_matrix_market, read_uci

    file = CountText.of(path, data)
    if kind in (CountFormat.UCI, CountFormat.MATRIX_MARKET):
        _check_options(path, kind, options, first_index=1)
        matrix = read_uci(file) if kind == CountFormat.UCI else read_matrix_market(file)
        return _corpus_of_matrix(matrix, path, kind, options)

    _check_options(path, kind, options, options.first_index)
    pairs = read_pairs(file, None if kind == CountFormat.PAIRS else kind == CountFormat.LDAC)
    words, source = _vocabulary(path, options, None)
    size = None if words is None else len(words)
    first_index = options.first_index
    if first_index is None:
        first_index = pairs.first_index(size, must_be_sure=bool(words or options.counted_words))
    kind = CountFormat.LDAC if pairs.labels is None else CountFormat.SVMLIGHT
    notes = [f"Format: {kind}, with words counted from {first_index} (data.first_index)."]
    corpus = _corpus(pairs.matrix(first_index, size), words, source, notes, options)
    return corpus if pairs.labels is None else replace(corpus, _metadata={"label": pairs.labels})


def _check_options(path: Path, kind: CountFormat, options: Options, first_index: int | None) -> None:
    allowed = ["vocabulary", "encoding", *["first_index"] * (options.first_index == first_index)]
    options.allow_only(f"{path}, which holds counts ({kind})", *allowed)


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


def _corpus_of_matrix(matrix: sparse.csr_matrix, path: Path, kind: CountFormat, options: Options) -> Corpus:
    rows, width = matrix.shape
    words, source = _vocabulary(path, options, width)
    notes = [f"Format: {kind}."]
    if words is not None and len(words) != width:
        if len(words) != rows or kind == CountFormat.UCI:
            raise InputError(
                f"{path} has {width:,} words and its vocabulary ({source}) has {len(words):,}; "
                "name the right one in data.vocabulary"
            )
        matrix = matrix.T
        notes.append("The rows are as many as the words, so each column is a document.")
    return _corpus(matrix, words, source, notes, options)


def _corpus(
    matrix: sparse.csr_matrix, words: list[str] | None, source: str, notes: list[str], options: Options
) -> Corpus:
    corpus = replace(
        Corpus.from_counts(matrix, words), notes=(*notes, f"Vocabulary: {source} (data.vocabulary).")
    )
    return corpus if options.counted_words is None else corpus.with_vocabulary(options.counted_words)
