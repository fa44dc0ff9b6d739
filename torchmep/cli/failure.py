"""Bad input ends in one line and exit status 2."""

import sys
from typing import NoReturn


def one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"cannot use {error.filename}: {error.strerror}; check the path, its permissions and the free space"
    if isinstance(error, ConnectionError):
        return str(error.strerror)
    return " ".join(str(error).splitlines())


def exit_with(error: Exception) -> NoReturn:
    if not getattr(error, "reported", False):
        print(f"torchmep: {one_line(error)}", file=sys.stderr)
    sys.exit(2)
