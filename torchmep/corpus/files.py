"""Find a file, unpack it within the limits, and turn its bytes into text."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from io import SEEK_END, BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

from torchmep.corpus import limits
from torchmep.corpus.options import FilePath
from torchmep.errors import InputError
from torchmep.limits import require_memory

PACKED_SUFFIXES = (".gz", ".gzip", ".bz2", ".xz")
_UNPACKERS: dict[tuple[bytes, ...], Callable[..., Any]] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ\0",): lzma.open,
}
_BLOCK_BYTES = 1 << 24
# Plain ASCII, such as "~{" or "+AGE-", can pass for these.
_UNUSED_ENCODINGS = ("hz", "utf-7")


def locate(path: FilePath) -> Path:
    """The existing file or folder that `path` names. A leading ~ is the home folder."""
    if not isinstance(path, str | PathLike) or not str(path):
        raise InputError("the path must name a file or a folder; for texts in memory, use Corpus.from_texts")
    try:
        found = Path(path) if Path(path).exists() else Path(path).expanduser()
        if found.exists():
            return found
    except (OSError, RuntimeError) as error:
        raise InputError(f"{str(path)!r} cannot be opened ({error}); check the path") from None
    raise InputError(f"{str(path)!r} does not exist (looked from {Path.cwd()}); check the path")


def unpacked_name(path: Path) -> Path:
    """The file's name without .gz or the like."""
    return Path(path.stem if path.suffix.lower() in PACKED_SUFFIXES else path.name)


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzip, bzip2 or xz."""
    require_size(size := path.stat().st_size if path.exists() else 0, limits.MAX_UNPACKED_BYTES, path)
    blocks = unpacked_blocks(path, max(size, _BLOCK_BYTES))
    unpacked = BytesIO(next(blocks, b""))  # a plain file is one block, and is never copied
    for block in blocks:
        unpacked.seek(0, SEEK_END)
        unpacked.write(block)
        require_size(unpacked.tell(), limits.MAX_UNPACKED_BYTES, path)
    return unpacked.getvalue()


def unpacked_blocks(path: Path, size: int | None = None) -> Iterator[bytes]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}); check the path and its rights") from None
    with file:
        start, limit, total = file.peek(16), limits.streamed_limit(path.stat().st_size), 0
        stream = next((unpack(file) for marks, unpack in _UNPACKERS.items() if start.startswith(marks)), file)
        try:
            while block := stream.read(size or limits.PIECE_BYTES):
                require_within(total := total + len(block), limit, path)
                yield block
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise damaged(path, "compressed file", error) from None


def require_within(size: int, limit: int, path: Path) -> None:
    if size > limit:
        raise InputError(
            f"{path} holds more than {limit / 1e6:,.0f} MB once unpacked, the limit for this file; "
            "if it is sound, unpack it yourself, or use torchmep prepare"
        )


def require_size(size: int, limit: int, path: Path) -> None:
    """For what is to be held in memory."""
    require_within(size, limit, path)
    if size > limits.ALWAYS_UNPACKED_BYTES:
        require_memory(4.0 * size, f"reading {path}", "make a store of it with torchmep prepare")


def open_zip(data: bytes, path: Path) -> zipfile.ZipFile:
    """A zip-based file (.npz, .xlsx, .ods) whose members are within the limits."""
    try:
        archive = zipfile.ZipFile(BytesIO(data))
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise damaged(path, f"{unpacked_name(path).suffix} file", error) from None
    size = sum(member.file_size for member in archive.infolist())
    require_size(size, limits.unpacked_limit(len(data)), path)
    return archive


def damaged(path: Path, kind: str, error: BaseException) -> InputError:
    cause = " ".join(str(error).split())[:200]
    return InputError(f"{path} is truncated, damaged or no {kind} ({cause}); save or download it again")


def detected_encoding(data: bytes, path: Path) -> str:
    import chardet

    found = chardet.detect(
        data, max_bytes=len(data) + 1, prefer_superset=True, exclude_encodings=_UNUSED_ENCODINGS
    )
    if found["encoding"] is None:
        raise InputError(f"{path} is not text in a known encoding; save it as UTF-8, or set data.encoding")
    return found["encoding"]


def undecodable(
    error: Exception, data: bytes, path: Path, encoding: str | None, lines_before: int = 0
) -> InputError:
    if isinstance(error, LookupError):
        return InputError(f"data.encoding={encoding} is unknown; try utf-8 or cp1252")
    line = lines_before + data.count(b"\n", 0, getattr(error, "start", 0)) + 1
    return InputError(
        f"{path}, line {line}: not valid {encoding}; check that the file is whole, or set data.encoding"
    )


def decode(data: bytes, path: Path, encoding: str | None = None) -> tuple[str, str]:
    """The text, with every line ending as \\n, and the encoding it was read in."""
    encoding = detected_encoding(data, path) if encoding is None else encoding
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise undecodable(error, data, path, encoding) from None
    name = "ASCII" if text.isascii() and len(text) == len(data) else encoding
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text, name


def unfenced(text: str) -> str:
    """A table pasted from a chat or a wiki, without its fences. Blank lines keep the line numbers."""
    return re.sub(r"\A```\w*+|(?<=\n)```\s*+\Z", "", text) if text.startswith("```") else text


def read_text(path: FilePath, encoding: str | None = None) -> str:
    found = locate(path)
    return decode(read_bytes(found), found, encoding)[0]
