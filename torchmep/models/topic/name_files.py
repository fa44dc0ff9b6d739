"""The file that renames and merges topics."""

import re
from typing import Any

from torchmep.core.errors import InputError
from torchmep.core.files import FilePath
from torchmep.models.topic.names import clean_name
from torchmep.models.topic.small_files import Pairs, read_small_file

_NUMBER = re.compile(r"(?:topic[ _]?)?([0-9]{1,9})(?:[.,]0+)?", re.I)
_INERT = re.compile(r"^'(?=\s*[=+\-@＝＋－＠])")  # what kept a spreadsheet from running the name


def read_names(path: FilePath, model: Any = None) -> dict[int, str]:
    """Each topic's new name, or "" for none: from a mapping, or from a table's columns `topic` and `name`.

    A column `words` must fit the model's topics.
    """
    content, names = read_small_file(path), dict[int, str]()
    for topic, typed in content if isinstance(content, Pairs) else _in_table(content, path):
        name, number = _INERT.sub("", clean_name(typed)), _NUMBER.fullmatch(str(topic))
        if not number:
            raise InputError(f"in {path}, {topic!r} is no topic's number")
        if names.setdefault(int(number[1]), name) != name:
            raise InputError(f"{path} gives topic {number[1]} two names; keep one")
    if model is not None and not isinstance(content, Pairs):
        _require_its_words(content, model.as_topics().telling_words(), path)
    if not names:
        raise InputError(f"{path} names no topic; give a row for each, under the header topic,name")
    return names


def _require_its_words(rows: list[list[str]], telling: list[str], path: FilePath) -> None:
    header = [cell.casefold() for cell in rows[0]]
    for row in rows[1:] if {"topic", "words"} <= set(header) else ():
        topic, words = int(_NUMBER.sub(r"\1", row[header.index("topic")])), row[header.index("words")]
        if (
            words
            and topic < len(telling)
            and not all(word in words for word in re.split("[, ]+", telling[topic]))
        ):
            raise InputError(
                f"{path} is for another run: here topic {topic} is “{telling[topic]}”. "
                "Give run= the folder whose report it came from"
            )


def _in_table(rows: list[list[str]], path: FilePath) -> list[tuple[Any, Any]]:
    header = [cell.casefold() for cell in rows[0]]
    if header.count("topic") == header.count("name") == 1:
        return [(row[header.index("topic")], row[header.index("name")]) for row in rows[1:]]
    if len(header) != 2:
        raise InputError(f"{path} needs one column called topic, and one called name")
    return [(topic, name) for topic, name in rows[not _NUMBER.fullmatch(header[0]) :]]


def with_names_applied(result: Any, model: Any, names: dict[int, str]) -> tuple[Any, list[str]]:
    """A model, or the survey that recommends it, renamed; and a line on each merge. One name makes one topic."""
    _require_its_numbers(model, names)
    groups: dict[Any, list[int]] = {}
    wanted = [names.get(topic, name) for topic, name in enumerate(model.given_names or [""] * model.topics)]
    for topic, name in enumerate(wanted):
        groups.setdefault(name.casefold() or topic, []).append(topic)
    joined, before = [group for group in groups.values() if len(group) > 1], model.names
    lines = [
        f"Merged into “{wanted[group[0]]}”: {', '.join(f'topic {topic} ({before[topic]})' for topic in group)}."
        for group in joined
    ]
    result = result.merged(*joined) if joined else result
    return result.renamed({number: wanted[group[0]] for number, group in enumerate(groups.values())}), lines


def _require_its_numbers(model: Any, names: dict[int, str]) -> None:
    """Merging renumbers topics, so a file that was written before would now name others."""
    merges = [group for group in getattr(model, "groups", ()) if len(group) > 1]
    remedy = "This run's topics were merged and renumbered, so apply the file to the first run" * bool(merges)
    for group in merges:
        if names.get(group[0]) and len({names.get(topic, "").casefold() for topic in group}) == 1:
            raise InputError(
                f"topics {group} are merged already. {remedy}; or list only what changes, by the new numbers"
            )
    if (last := max(names)) >= model.topics:
        raise InputError(
            f"there is no topic {last}; they are numbered from 0 to {model.topics - 1}. {remedy}".strip(". ")
        )
