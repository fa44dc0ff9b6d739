"""One document a line, plain or in MALLET's `name label text` form."""

import re

from torchmep.corpus.documents import Documents

_MALLET_LINE = re.compile(r"\s*+(?=[^\s,]*[\d/_])([^\s,]++)(?<![.:)\]])\s++([^\s,]++)(?:\s++(.*))?")


def read_lines(text: str) -> Documents:
    lines = text.rstrip().split("\n")
    return _mallet_documents(lines) or Documents(lines, notes=["Format: one document a line."])


def _mallet_documents(lines: list[str]) -> Documents | None:
    """Every line must start with a name of its own, such as doc17, and then one of a few labels."""
    fields = []
    for line in filter(str.strip, lines):
        if not (match := _MALLET_LINE.fullmatch(line)):
            return None
        fields.append(match.groups(""))
    if len(fields) < 3:
        return None
    names, labels, texts = map(list, zip(*fields, strict=True))
    if len(set(names)) < 0.9 * len(names) or 2 * len(set(labels)) > len(labels):
        return None
    return Documents(texts, names, {"label": labels}, ["Format: MALLET's lines of name, label and text."])
