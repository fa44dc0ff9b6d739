"""A store's folder: flat little-endian arrays, and a manifest that says what they hold.

starts, words, counts   the documents × words matrix in CSR form
lengths                 each document's tokens
about, about_starts     a JSON line a document, [id, excerpt, {metadata}], if the input had any
token_starts, tokens,   from texts: every token in order, before any was dropped, as its place among the
spellings               spellings, which are a JSON list. A store may lack them
true_topics             from the generator
"""

import json
import os
from collections.abc import Iterable
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from torchmep.core.errors import InputError
from torchmep.corpus.corpus import fingerprint_of
from torchmep.corpus.text.tokens import Tokens
from torchmep.corpus.word_rules import recorded_rules

FORMAT_VERSION = 1
MANIFEST = "torchmep-store.json"
EXCERPT_LENGTH = 1000
_TYPES = {
    "starts": "<i8",
    "words": "<i4",
    "counts": "<i4",
    "lengths": "<i8",
    "about": "u1",
    "about_starts": "<i8",
    "token_starts": "<i8",
    "tokens": "<i4",
    "spellings": "u1",
    "true_topics": "<f8",
}


def is_store(path: Path) -> bool:
    """A folder that has only lost its manifest counts too, so that it is never read as texts."""
    return (path / MANIFEST).is_file() or _file(path, "starts").is_file()


def _file(folder: Path, name: str) -> Path:
    return folder / f"{name}.bin"


def damaged_store(folder: Path, cause: object) -> InputError:
    return InputError(f"the store {folder} is incomplete or damaged ({cause}); copy or prepare it again")


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version, sizes = int(manifest["version"]), dict(manifest["bytes"])
        found = {name: _file(folder, name).stat().st_size for name in sizes}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise damaged_store(folder, error) from None
    if version > FORMAT_VERSION:
        raise InputError(f"the store {folder} has format version {version}; upgrade torchmep to open it")
    for name, size in sizes.items():
        if found[name] != size:
            raise damaged_store(folder, f"{name}.bin has {found[name]:,} of {size:,} bytes")
    return manifest


class Arrays:
    """A folder's arrays, each mapped read-only when first used. One that was never written is empty."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._mapped: dict[str, NDArray[Any]] = {}

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._mapped:
            file = _file(self.folder, name)
            is_filled = file.exists() and file.stat().st_size
            mapped = np.memmap(file, _TYPES[name], "r") if is_filled else np.empty(0, _TYPES[name])
            self._mapped[name] = np.asarray(mapped)
        return self._mapped[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return Arrays, (self.folder,)  # a worker process maps the files, and gets no copy

    def rows(self, rows: NDArray[np.int64], width: int) -> sparse.csr_matrix:
        """A copy of those documents' counts. It is checked, because the kernels check no bounds."""
        firsts, starts = self["starts"][rows], np.zeros(len(rows) + 1, np.int64)
        sizes = self["starts"][rows + 1] - firsts
        stored = self["words"], self["counts"]
        if len(rows) and not 0 <= sizes.min() <= sizes.max() <= width:
            raise damaged_store(self.folder, "a document's size is out of range")
        np.cumsum(sizes, out=starts[1:])
        shifts = firsts - starts[:-1]
        if len(rows) and 0 <= shifts.min() == shifts.max() <= len(stored[0]) - starts[-1]:  # one run
            words, counts = (array[firsts[0] : firsts[0] + starts[-1]].copy() for array in stored)
        else:
            entries = np.repeat(shifts, sizes) + np.arange(starts[-1])
            words, counts = (array.take(entries, mode="clip") for array in stored)
        if len(words) and not (0 <= words.min() <= words.max() < width and counts.min() > 0):
            raise damaged_store(self.folder, "a word or a count is out of range")
        return sparse.csr_matrix((counts, words, starts), (len(rows), width))

    def about(self, rows: NDArray[np.int64]) -> list[Any]:
        starts, lines = self["about_starts"], self["about"].data
        spans = zip(starts[rows].tolist(), starts[rows + 1].tolist(), strict=True)
        try:
            return json.loads(b"[%s]" % b",".join(lines[start:stop] for start, stop in spans))
        except ValueError as error:
            raise damaged_store(self.folder, error) from None


class Writer:
    """Appends documents to a new folder. Only `finish` makes it a store."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder, self.documents = folder, 0
        self._columns: dict[str, None] = {}
        self._entries = self._tokens = self._about_bytes = 0
        self._spellings: list[str] | None = None
        self._append("about_starts", [0])
        self._append("starts", [0])

    def _append(self, name: str, values: Any) -> None:
        with _file(self.folder, name).open("ab") as file:
            file.write(np.ascontiguousarray(values, _TYPES[name]).data)

    def add_counts(self, counts: sparse.csr_matrix) -> None:
        if counts.dtype.kind != "i":
            raise InputError("a store holds whole counts under 2³¹; fit other weights in memory")
        self._append("starts", counts.indptr[1:].astype(np.int64) + self._entries)
        self._append("words", counts.indices)
        self._append("counts", counts.data)
        self._entries += counts.nnz
        self._append("lengths", counts @ np.ones(counts.shape[1], np.int64))
        self.documents += counts.shape[0]

    def add_tokens(self, tokens: Tokens) -> None:
        """The spellings of a later call must begin with those of an earlier one."""
        self._append("token_starts", tokens.starts[0 if self._spellings is None else 1 :] + self._tokens)
        self._append("tokens", tokens.numbers)
        self._tokens, self._spellings = self._tokens + len(tokens.numbers), tokens.spellings

    def add_about(self, ids: Iterable[Any], excerpts: Iterable[Any] | None, metadata: dict[str, Any]) -> None:
        self._columns |= dict.fromkeys(metadata)
        encode = json.JSONEncoder(default=_plain, separators=(",", ":")).encode
        lines = [
            encode([name, _beginning(excerpt), dict(zip(metadata, cells, strict=True))]).encode() + b"\n"
            for name, excerpt, *cells in zip(ids, excerpts or repeat(None), *metadata.values(), strict=False)
        ]
        self._append("about", np.frombuffer(b"".join(lines), np.uint8))
        self._append("about_starts", np.cumsum(list(map(len, lines))) + self._about_bytes)
        self._about_bytes += sum(map(len, lines))

    def finish(
        self,
        vocabulary: list[str],
        named: bool,
        notes: Iterable[str],
        true_topics: NDArray[Any] | None = None,
    ) -> None:
        if true_topics is not None:
            self._append("true_topics", true_topics)
        if self._spellings is not None:
            self._append("spellings", np.frombuffer(json.dumps(self._spellings).encode(), np.uint8))
        arrays = Arrays(self.folder)
        matrix = (arrays[name] for name in ("starts", "words", "counts"))
        manifest = {
            "version": FORMAT_VERSION,
            "documents": self.documents,
            "hash": fingerprint_of(vocabulary, *matrix),
            "bytes": {file.stem: file.stat().st_size for file in self.folder.glob("*.bin")},
            "notes": list(notes),
            "columns": list(self._columns),
            "named": named,
            "vocabulary": vocabulary,
            **recorded_rules(vocabulary),
        }
        (self.folder / MANIFEST).write_text(json.dumps(manifest))
        for path in self.folder.iterdir():
            with path.open("r+b") as file:
                os.fsync(file.fileno())


def _beginning(text: str | None) -> str | None:
    return text if text is None or len(text) <= EXCERPT_LENGTH else text[:EXCERPT_LENGTH] + "…"


def _plain(value: Any) -> Any:
    """Dates and other objects become text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
