"""A job's settings as its page and TensorBoard show them. Both are passed on, and a folder can hold a person's name."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

HIDDEN = "..."
_WORD_LISTS = "data.stop_words", "data.extra_stop_words", "data.phrases"


def without_folders(value: Any) -> Any:
    """A file by its name alone, and a folder not at all."""
    if isinstance(value, list):
        return list(map(without_folders, value))
    if not isinstance(value, str):
        return value
    path = os.path.expanduser(value)  # noqa: PTH111  (pathlib raises on odd names)
    if os.path.isfile(path):  # noqa: PTH113
        return PureWindowsPath(value).name  # splits at both kinds of slash
    return HIDDEN if os.path.exists(path) else value  # noqa: PTH110


def typed_settings(overrides: Sequence[str], settings: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that were typed, with their values."""
    shown: dict[str, Any] = {}
    for override in overrides:
        key, _, typed = override.lstrip("+~").partition("=")
        if key not in settings:  # a preset's name, or a whole group
            shown[key] = typed if typed.isidentifier() else HIDDEN
        elif key in _WORD_LISTS and isinstance(settings[key], list):  # often people's names
            shown[key] = [HIDDEN]
        else:
            shown[key] = without_folders(settings[key])
    return shown


def command_line(command: str, typed: Mapping[str, Any]) -> str:
    def written(value: Any) -> str:
        if isinstance(value, list):
            return f"[{','.join(map(written, value))}]"
        return "null" if value is None else str(value)

    def quoted(word: str) -> str:
        """Double quotes are easier to read around a formula that has single ones."""
        return f'"{word}"' if "'" in word and not set(word) & set('"$`\\!') else shlex.quote(word)

    return " ".join(
        ["torchmep", command, *(quoted(f"{key}={written(value)}") for key, value in typed.items())]
    )
