"""A folder of text files, one document each."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from torchmep.corpus.counts.formats import count_format
from torchmep.corpus.documents import Documents, listed
from torchmep.corpus.files import decode, read_bytes, unpacked_name
from torchmep.errors import InputError

FORMATTED_SUFFIXES = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".html", ".htm", ".xml")
_TEXT_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst")
_FILE_TYPE = re.compile(r"\.[a-z][a-z0-9]{1,7}")  # not the end of "report.2019" or "Mr. Smith"
_SYSTEM_FILE = re.compile(
    r"\..*|~\$.*|.*~|__MACOSX|__pycache__|thumbs\.db|desktop\.ini", re.IGNORECASE | re.DOTALL
)
_ABOUT_THE_FOLDER = re.compile(r"(read[ _-]?me|licen[cs]e|copying)(\.\w+)*", re.IGNORECASE)


def folder_parts(folder: Path, encoding: str | None, characters: float = math.inf) -> Iterator[Documents]:
    """Parts of about that size. Ids are paths within the folder, and a file's subfolder is its metadata."""
    names, skipped = _chosen_files(folder)
    is_nested = any("/" in name for name in names)
    texts: list[str] = []
    encodings: Counter[str] = Counter()
    size = 0

    def part(stop: int, notes: list[str]) -> Documents:
        ids = names[stop - len(texts) : stop]
        return Documents(
            texts, ids, {"folder": [name.rpartition("/")[0] for name in ids]} if is_nested else {}, notes
        )

    for number, name in enumerate(names):
        if size >= characters:
            yield part(number, [])
            texts, size = [], 0
        path = folder / name
        text, used = decode(read_bytes(path), path, encoding)
        if count_format(text, path):
            raise _not_texts(folder, [name])
        texts.append(text)
        size += len(text)
        encodings[used] += 1
    notes = [
        f"Format: a folder of {len(names):,} text files.",
        f"Encoding: {', '.join(encodings)} (data.encoding).",
    ]
    if skipped:
        notes.append(f"Skipped, as no text documents: {listed(skipped, 5)}.")
    yield part(len(names), notes)


def _chosen_files(folder: Path) -> tuple[list[str], list[str]]:
    """The files that are documents, and the rest."""
    names: list[str] = []
    others: list[str] = []
    for name in _file_names(folder, "", frozenset()):
        suffix = unpacked_name(Path(name)).suffix.lower()
        (names if suffix in _TEXT_SUFFIXES or not _FILE_TYPE.fullmatch(suffix) else others).append(name)
    about = {name for name in names if _ABOUT_THE_FOLDER.fullmatch(name.rpartition("/")[2])}
    if len(about) > max(len(names) / 2, 3):  # a collection of READMEs
        about = set()
    names = [name for name in names if name not in about]
    if len(names) <= 1 and others:
        raise _not_texts(folder, others)
    if not names:
        raise InputError(f"the folder {folder} holds no text files; check the path")
    stems = {name.rpartition(".")[0] for name in names}
    unconverted = [
        name
        for name in others
        if name.lower().endswith(FORMATTED_SUFFIXES) and name.rpartition(".")[0] not in stems
    ]
    if len(unconverted) > len(names):
        raise _not_texts(folder, unconverted)
    return names, others + sorted(about)


def _not_texts(folder: Path, names: list[str]) -> InputError:
    return InputError(
        f"the folder {folder} holds {listed(names, 5)} rather than plain texts; "
        "set data.path to one table or count file, or convert the documents to .txt"
    )


def _file_names(folder: Path, prefix: str, parents: frozenset[Path]) -> Iterator[str]:
    """Links are followed, except those that lead back up."""
    real = folder.resolve()
    if real in parents:
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"{folder} cannot be listed ({error.strerror}); check its rights") from None
    for entry in entries:
        if _SYSTEM_FILE.fullmatch(entry.name):
            continue
        if entry.is_dir():
            yield from _file_names(Path(entry), f"{prefix}{entry.name}/", parents | {real})
        elif entry.is_file() or entry.is_symlink():  # a broken link is a lost document, and is reported
            yield prefix + entry.name
