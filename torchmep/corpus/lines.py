"""One document a line, plain or in MALLET's `name label text` form."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from torchmep.corpus.documents import Documents
from torchmep.corpus.pieces import Piece, recut
from torchmep.errors import InputError

_MALLET_LINE = re.compile(r"\s*+(?=[^\s,]*[\d/_])([^\s,]++)(?<![.:)\]])\s++([^\s,]++)(?:\s++(.*))?")


def line_parts(pieces: Iterable[Piece], source: str) -> Iterator[Documents]:
    """The first piece decides the form."""
    is_mallet = None
    for piece in recut(pieces, source):
        if piece.lines_before and not piece.text.strip():
            return
        lines = piece.text.rstrip().split("\n")
        fields = [] if is_mallet is False else list(_mallet_fields(lines))
        notes = []
        if is_mallet is None:
            is_mallet = len(fields) == sum(map(bool, map(str.strip, lines))) and _is_mallet(fields)
            notes = [
                "Format: "
                + ("MALLET's lines of name, label and text." if is_mallet else "one document a line.")
            ]
        if not is_mallet:
            yield Documents(lines, notes=notes)
            continue
        for number in [number for number, line in enumerate(lines, 1) if line.strip()][len(fields) :][:1]:
            raise InputError(
                f"{source}, line {piece.lines_before + number}: expected a name, a label and the text, "
                "as on the lines above; correct that line"
            )
        names, labels, texts = map(list, zip(*fields, strict=True))
        yield Documents(texts, names, {"label": labels}, notes)


def _mallet_fields(lines: list[str]) -> Iterator[tuple[str, ...]]:
    """Those of the filled lines, up to the first that has none."""
    return (
        match.groups("")
        for match in takewhile(bool, map(_MALLET_LINE.fullmatch, filter(str.strip, lines)))
        if match
    )


def _is_mallet(fields: list[tuple[str, ...]]) -> bool:
    """Every line must start with a name of its own, such as doc17, and then one of a few labels."""
    names, labels = ({line[place] for line in fields} for place in (0, 1))
    return len(fields) >= 3 and len(names) >= 0.9 * len(fields) and 2 * len(labels) <= len(fields)
