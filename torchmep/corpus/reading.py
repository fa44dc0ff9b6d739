"""Tell what kind of file a path names, and hand it to its reader."""

import re
from pathlib import Path

from torchmep.corpus.corpus import Corpus
from torchmep.corpus.counts.formats import count_format, plain_count_format
from torchmep.corpus.counts.reading import corpus_of_count_text, corpus_of_npz
from torchmep.corpus.documents import Documents
from torchmep.corpus.files import decode, locate, read_bytes, unfenced, unpacked_name
from torchmep.corpus.folders import FORMATTED_SUFFIXES, read_folder
from torchmep.corpus.lines import read_lines
from torchmep.corpus.options import FilePath, Options
from torchmep.corpus.tables.parquet import read_parquet
from torchmep.corpus.tables.records import JSON_START, read_json
from torchmep.corpus.tables.separated import separated_rows
from torchmep.corpus.tables.spreadsheets import WORKBOOK_SIGNATURES, read_workbook
from torchmep.corpus.tables.table import Table
from torchmep.corpus.texts import corpus_of
from torchmep.errors import InputError

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SEPARATED = (".csv", ".tsv", ".tab", ".psv", *_WORKBOOKS)  # programs export text under Excel's names too
_JSON_LINES = (".jsonl", ".ndjson")
_PICKLE_START = re.compile(rb"\x80[\2-\5]")
_UNREAD = {
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z", ".rar"), "is an archive; unpack it and give the folder"),
    **dict.fromkeys(
        FORMATTED_SUFFIXES,
        "is a formatted document; save its text as .txt or CSV",
    ),
    **dict.fromkeys(
        (".pkl", ".pickle", ".joblib", ".pt", ".npy"),
        "is not read, since such files can run code when loaded; if you trust it, load it in Python "
        "and use Corpus.from_texts or Corpus.from_counts",
    ),
}


def read_corpus(path: FilePath, options: Options) -> Corpus:
    path = locate(path)
    found = _read(path, options)
    corpus = found if isinstance(found, Corpus) else corpus_of(found, options)
    if not len(corpus) or (not corpus.tokens and options.counted_words is None):
        raise InputError(f"{path} holds no words to count; check the path and the data settings")
    return corpus


def _read(path: Path, options: Options) -> Corpus | Documents:
    if path.is_dir():
        options.allow_for_texts(f"the folder {path}", "encoding")
        return read_folder(path, options.encoding)
    suffix = unpacked_name(path).suffix.lower()
    if suffix in _UNREAD:
        raise InputError(f"{path} {_UNREAD[suffix]}")
    data = read_bytes(path)
    if not data:
        raise InputError(f"{path} is empty; check the path")
    if _PICKLE_START.match(data):
        raise InputError(f"{path} is a pickle and {_UNREAD['.pkl']}")
    if suffix == ".npz":
        return corpus_of_npz(data, path, options)
    if suffix in (".parquet", ".pq") or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        options.allow_for_texts(f"the Parquet file {path}", "column", "id")
        return read_parquet(data, path).documents(options)
    if data.startswith(WORKBOOK_SIGNATURES):
        options.allow_for_texts(f"the spreadsheet {path}", "column", "id", "sheet")
        return read_workbook(data, path, options).documents(options)

    if suffix not in _SEPARATED and (kind := plain_count_format(data, path)):
        return corpus_of_count_text(data, path, kind, options)
    text, encoding = decode(data, path, options.encoding)
    del data
    if suffix not in _SEPARATED and (kind := count_format(text, path)):
        return corpus_of_count_text(text.encode(errors="replace"), path, kind, options)
    documents = _documents_in(text, path, suffix, options)
    documents.notes.insert(0, f"Encoding: {encoding} (data.encoding).")
    return documents


def _documents_in(text: str, path: Path, suffix: str, options: Options) -> Documents:
    options.allow_for_texts(f"the text file {path}", "column", "id", "encoding")
    text = unfenced(text)
    if suffix in (".json", *_JSON_LINES) or JSON_START.match(text):
        return read_json(text, str(path), suffix in _JSON_LINES).documents(options)
    if suffix in _WORKBOOKS and text.lstrip().startswith("<"):
        raise InputError(f"{path} is HTML or XML under a spreadsheet's name; open it and save it as .xlsx")
    declared = suffix in _SEPARATED or bool(options.given(("column", "id")))
    if not (separated := separated_rows(text, str(path), declared)):
        return read_lines(text)
    rows, separator = separated
    table = Table.of_rows(str(path), rows, options.column)
    table.notes.insert(0, f"Separator: {separator}.")
    return table.documents(options)
