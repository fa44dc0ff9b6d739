"""Names and their keywords, from a dictionary or a file."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

from torchmep.core.errors import InputError
from torchmep.models.topic.names import clean_name
from torchmep.models.topic.small_files import Pairs, Rows, read_small_file

_NAME_HEADER = re.compile(
    r"(topic|category|theme)?[ _]?(name|label)s?|topics?|categor(y|ies)|themes?|codes?", re.I
)
_WORD_HEADER = re.compile(r"((key|seed|anchor)[ _]?)?(word|term)s?[ _.]?[0-9]*|seeds?", re.I)
_REMARK_HEADER = re.compile(r"(remark|comment|note)s?", re.I)
_EXAMPLE = 'as in {"sport": ["match", "cup"]}'


def keywords_in(given: Any) -> dict[str, list[str]]:
    """Each name's words, in order, from a mapping or from the file that `given` names."""
    source, items = "model.keywords", given.items() if isinstance(given, Mapping) else None
    if isinstance(given, str | PathLike):
        source, content = str(given), read_small_file(given)
        items = content if isinstance(content, Pairs) else _in_table(content, source).items()  # type: ignore[assignment]
    if not items:
        raise InputError(f"{source} must give names and their words, {_EXAMPLE}")
    keywords: dict[str, list[str]] = {}
    for typed, words in items:
        name = clean_name(typed)
        if not name or name.casefold() in map(str.casefold, keywords):
            raise InputError(f"{source} has {f'the name {name!r} twice' if name else 'words without a name'}")
        keywords[name] = _words(words)
        if not keywords[name]:
            raise InputError(f"in {source}, {name!r} needs a list of words; give it some, or remove it")
    return keywords


def _words(given: Any) -> list[str]:
    """Empty unless they are words. In one string, commas part them, or else spaces."""
    if isinstance(given, str):
        given = re.split("[,;]" if re.search("[,;]", given) else r"\s", given)
    if isinstance(given, Pairs | Mapping) or not isinstance(given, Iterable):
        return []
    words = sorted(given, key=str) if isinstance(given, set | frozenset) else list(given)
    if not all(isinstance(word, str | int) for word in words):
        return []
    return list(dict.fromkeys(filter(None, (" ".join(str(word).split()) for word in words))))


def _in_table(rows: Rows, source: str) -> dict[str, list[str]]:
    """A column for each name, unless the header says which column has the names."""
    header, *body = rows
    names = [place for place, cell in enumerate(header) if _NAME_HEADER.fullmatch(cell)]
    words = [place for place, cell in enumerate(header) if _WORD_HEADER.fullmatch(cell)]
    if not (names and words):
        if _lies_in_rows(rows):
            raise InputError(
                f"{source} seems to have its names in the first column; head its columns name and words, "
                "or give each name a column of its own"
            )
        columns = [(place, name) for place, name in enumerate(header) if not _REMARK_HEADER.fullmatch(name)]
        return {name: [row[place] for row in body] for place, name in columns}
    words += [place for place, cell in enumerate(header) if not cell and place > words[0]]
    is_one_cell = len(words) == 1 and len({row[names[0]] for row in body}) == len(body)
    keywords: dict[str, list[str]] = {}
    name = ""
    for row in body:
        name = row[names[0]] or name  # as under a merged cell
        name = next((known for known in keywords if known.casefold() == name.casefold()), name)
        cells = [row[place] for place in words]
        keywords.setdefault(name, []).extend(_words(cells[0] if is_one_cell else ",".join([*cells, ""])))
    return keywords


def _lies_in_rows(rows: Rows) -> bool:
    """Where the first row cannot be the names, or the first column looks more like them."""
    header, first = [cell.casefold() for cell in rows[0]], [row[0] for row in rows]
    if "" in header or len(set(header)) < len(header) or any("," in row[-1] for row in rows):
        return True
    filled = [cell for cell in first if cell]
    are_titles = all(cell[:1].isupper() for cell in first) and all(cell.islower() for cell in rows[0][1:])
    return len(header) > 1 and (len(set(filled)) < len(filled) - 1 or (are_titles and len(rows) > 1))


def with_keywords_read(settings: dict[str, Any]) -> dict[str, Any]:
    """So that a recipe holds the words themselves, and no file's name."""
    return settings | {"keywords": keywords_in(settings["keywords"])} if "keywords" in settings else settings
