"""Save a trainer's state now and then, and on Ctrl-C."""

import hashlib
import signal
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from types import FrameType
from typing import Any, Self

from torchmep.core.errors import InputError
from torchmep.core.files import FilePath
from torchmep.core.storage import Record, read_record, write_record
from torchmep.models.protocol import Model
from torchmep.trainers.events import Event, Progress

_QUICK_SAVE = 2.0  # seconds; a slower save is repeated that much less often


def digest(models: Iterable[Model]) -> str:
    """A hash of the models' parameters."""
    result = hashlib.sha256()
    for parameter in (parameter for model in models for parameter in model.point()):
        result.update(parameter.cpu().contiguous().numpy().data)
    return result.hexdigest()


class Checkpoint:
    """A callback that keeps the newest state in one file.

    Inside `with`, Ctrl-C waits for the next safe point and saves; a second Ctrl-C stops at once.

    Args:
        path: The file.
        seconds: Between two saves, or longer if a save is slow.

    Example:
        >>> fitted = torchmep.fit(corpus, 3, checkpoint=torchmep.Checkpoint("state.safetensors", seconds=5))
    """

    def __init__(self, path: FilePath, seconds: float = 60.0) -> None:
        self.path, self.seconds = Path(path).expanduser(), seconds
        self._due = time.monotonic() + seconds
        self._interrupted = False
        self._handler: Any = None

    def load(self) -> Record | None:
        if not self.path.exists():
            return None
        kind, state = read_record(self.path)
        if kind != "checkpoint":
            raise InputError(f"{self.path} is not a checkpoint; name another file")
        return state

    def __call__(self, event: Event) -> None:
        if isinstance(event, Progress) and (self._interrupted or time.monotonic() >= self._due):
            self.save(event)
            if self._interrupted:
                raise KeyboardInterrupt

    def save(self, event: Progress) -> None:
        """Write the state now."""
        began = time.monotonic()
        write_record(self.path, "checkpoint", event.state())
        now = time.monotonic()
        self._due = now + self.seconds * max(1.0, (now - began) / _QUICK_SAVE)

    def __enter__(self) -> Self:
        in_main = threading.current_thread() is threading.main_thread()
        if in_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            self._handler = signal.signal(signal.SIGINT, self._interrupt)
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._handler is not None:
            signal.signal(signal.SIGINT, self._handler)
        if self._interrupted and error is None:
            raise KeyboardInterrupt

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        if self._interrupted:
            raise KeyboardInterrupt
        self._interrupted = True
