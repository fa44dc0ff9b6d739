"""The file that renames and merges topics."""

import re
from collections.abc import Sequence
from typing import Any

from torchmep.core.errors import InputError
from torchmep.core.files import FilePath
from torchmep.models.topic.names import clean_name
from torchmep.models.topic.small_files import Pairs, read_small_file

_NUMBER = re.compile(r"(?:topic[ _]?)?([0-9]{1,9})", re.I)
_INERT = re.compile(r"^'(?=\s*[=+\-@＝＋－＠])")  # what kept a spreadsheet from running the name


def read_names(path: FilePath) -> dict[int, str]:
    """Each topic's new name, or "" for none: from a mapping, or from a table's columns `topic` and `name`."""
    content, names = read_small_file(path), dict[int, str]()
    for topic, typed in content if isinstance(content, Pairs) else _in_table(content, path):
        name, number = _INERT.sub("", clean_name(typed)), _NUMBER.fullmatch(str(topic))
        if not number:
            raise InputError(f"in {path}, {topic!r} is no topic's number")
        if names.setdefault(int(number[1]), name) != name:
            raise InputError(f"{path} gives topic {number[1]} two names; keep one")
    if not names:
        raise InputError(f"{path} names no topic; give a row for each, under the header topic,name")
    return names


def _in_table(rows: list[list[str]], path: FilePath) -> list[tuple[Any, Any]]:
    header = [cell.casefold() for cell in rows[0]]
    if header.count("topic") == header.count("name") == 1:
        return [(row[header.index("topic")], row[header.index("name")]) for row in rows[1:]]
    if len(header) != 2:
        raise InputError(f"{path} needs one column called topic, and one called name")
    return [(topic, name) for topic, name in rows[not _NUMBER.fullmatch(header[0]) :]]


def with_names_applied(result: Any, shown: Sequence[str], names: dict[int, str]) -> Any:
    """A model or a survey, renamed. Topics that end with one name are merged. `shown` are its given names so far."""
    if (last := max(names)) >= len(shown):
        raise InputError(f"there is no topic {last}; the topics are numbered from 0 to {len(shown) - 1}")
    groups: dict[Any, list[int]] = {}
    wanted = [names.get(topic, name) for topic, name in enumerate(shown)]
    for topic, name in enumerate(wanted):
        groups.setdefault(name.casefold() or topic, []).append(topic)
    if joined := [group for group in groups.values() if len(group) > 1]:
        result = result.merged(*joined)
    return result.renamed({number: wanted[group[0]] for number, group in enumerate(groups.values())})
