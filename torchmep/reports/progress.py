"""Progress bars."""

import sys
from typing import Any

from tqdm import tqdm

from torchmep.trainers.events import Event, FitFinished, PathForecast, Progress, StringFinished


class ProgressBars:
    """A callback that shows one bar for the current stage, on standard error.

    Args:
        label: Stands before the stage's name.

    Example:
        >>> torchmep.fit(corpus, 3, callbacks=[torchmep.ProgressBars("first fit")]).topics
        3
    """

    def __init__(self, label: str = "") -> None:
        self.label = label
        self._stage = ""
        self._bar: Any = None

    def __call__(self, event: Event) -> None:
        if isinstance(event, FitFinished | StringFinished):
            self.close()
        elif isinstance(event, PathForecast):
            tqdm.write(str(event), file=sys.stderr)
        elif isinstance(event, Progress):
            if event.stage != self._stage:
                self.close()
                # A log file gets a line only for a long stage, and only now and then.
                quiet = 0 if sys.stderr.isatty() or "ipykernel" in sys.modules else 10
                name = f"{self.label} {event.stage}".strip()
                self._stage = event.stage
                self._bar = tqdm(
                    desc=name,
                    total=event.total,
                    initial=event.done,
                    leave=False,
                    delay=quiet,
                    mininterval=quiet or 0.1,
                )
            self._bar.update(event.done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._stage, self._bar = "", None
