"""A user's own words or phrases, in a list or a file."""

import re
from collections.abc import Iterable
from os import PathLike

from torchmep.core.errors import InputError
from torchmep.corpus.files import read_text
from torchmep.corpus.options import FilePath

_SEPARATORS = re.compile(r"[,;\t\n]")
_COMMENT = re.compile(r"#.*")


def entries_of(given: FilePath | Iterable[str], usage: str, has_phrases: bool) -> list[str]:
    """A file has an entry a line or a cell and, unless it `has_phrases`, spaces part entries too.

    `usage` says what the setting takes.
    """
    if isinstance(given, str | PathLike):
        try:
            text = _COMMENT.sub("", read_text(given))
        except InputError as error:
            raise InputError(f"{usage}: {error}") from None
        cells = _SEPARATORS.split(text if has_phrases else text.replace(" ", "\n"))
        return [entry for cell in cells if (entry := cell.strip().strip('"“”[]').strip())]
    if not isinstance(given, Iterable):
        raise InputError(f"{usage}, not {given!r}")
    return [" ".join(map(str, entry)) if isinstance(entry, list | tuple) else str(entry) for entry in given]
