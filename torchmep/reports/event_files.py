"""TensorBoard's event files, written by the calling thread.

TensorBoard's own writer has a thread that meets a full disk with a traceback and no path, and puts the host's name
into the file's.
"""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from torchmep.core.files import naming


class EventFile:
    """A new log in `folder`. TensorBoard shows all the logs of one folder as one run."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)  # logs are read in the order of their names
        self.path = folder / f"events.out.tfevents.{seconds}.{nanoseconds:09}"
        self._append(file_version="brain.Event:2")

    def add_scalar(self, tag: str, value: Any, step: int = 0) -> None:
        self._append(summary=summary.scalar(tag, value), step=int(step))

    def add_text(self, tag: str, text: str) -> None:
        self._append(summary=summary.text(tag, text))

    def add_image(self, tag: str, pixels: NDArray[np.uint8], step: int = 0) -> None:
        self._append(summary=summary.image(tag, pixels, dataformats="HWC"), step=step)

    def add_hparams(self, settings: Mapping[str, Any], metrics: Mapping[str, float]) -> None:
        # TensorBoard takes all its columns from the first list of them that it finds. With none, it has every run's.
        _columns, *session = summary.hparams(dict(settings), dict(metrics))
        for part in session:
            self._append(summary=part)
        for tag, value in metrics.items():
            self.add_scalar(tag, value)

    def add_curve(self, tag: str, steps: Iterable[int], values: Iterable[float]) -> None:
        points = zip(steps, values, strict=True)
        self._write(Event(summary=summary.scalar(tag, value), step=step) for step, value in points)

    def _append(self, **fields: Any) -> None:
        self._write([Event(**fields)])

    def _write(self, events: Iterable[Event]) -> None:
        with naming(self.path), self.path.open("ab") as file:
            for event in events:
                event.wall_time = time.time()
                RecordWriter(file).write(event.SerializeToString())
