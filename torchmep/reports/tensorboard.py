"""TensorBoard logs. Its scalars are float32, so ELBOs are logged per token or as differences."""

from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from torchmep.core.files import FilePath
from torchmep.corpus.word_rules import in_a_row
from torchmep.models.protocol import Model
from torchmep.models.topic.model import TopicModel
from torchmep.paths.connection import Connection
from torchmep.paths.graph import Link
from torchmep.reports.charts.description import GREY, Axis, Chart, Mark, Panel
from torchmep.reports.event_files import EventFile
from torchmep.trainers.events import (
    BeadsMeasured,
    Event,
    FitFinished,
    FitStepped,
    PathCertified,
    StringFinished,
)

# HParams opens on the five figures whose tags sort first. Each command has some of these.
_MAIN = "barrier_per_token", "elbo_per_token", "optima", "perplexity", "stable_topics"
_NOISE = 1e-5  # nats per observation; a path that varies less is drawn flat
_STEPS = 1000  # along a path, since a step must be whole


def plain_text(text: str) -> str:
    """Text that TensorBoard's Markdown and HTML leave alone."""
    return "".join(letter if letter.isalnum() or letter == " " else f"&#{ord(letter)};" for letter in text)


def connection_scalars(link: Connection) -> dict[str, float]:
    """The final numbers by which a sweep of strings is compared."""
    names = (
        "barrier_per_token",
        "line_barrier_per_token",
        "end_gap_per_token",
        "valley_per_token",
        "barrier",
        "beads",
        "iterations",
    )
    scalars = link.scalars()
    return {name: scalars[name] for name in names}


class TensorBoardLogger:
    """A callback that logs a fit or a string for TensorBoard, as `log_dir` does.

    Args:
        folder: Where the event files go.
        summarise: The end of the run also logs its settings and final numbers as hyperparameters.
        part: Ends the tags of a fit, where several fits share the folder.

    Example:
        >>> torchmep.fit(corpus, 3, callbacks=[torchmep.TensorBoardLogger("logs")]).topics
        3
    """

    def __init__(self, folder: FilePath, summarise: bool = True, part: str = "") -> None:
        self.folder, self.summarise = Path(folder).expanduser(), summarise
        self.writer = EventFile(self.folder)
        self._ending, self._next_snapshot = part and f"/{part}", 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Every event is on disk already."""

    def __call__(self, event: Event) -> None:
        match event:
            case FitStepped():
                self.writer.add_scalar(
                    f"fit/elbo_per_token{self._ending}", event.elbo() / event.observations, event.step
                )
            case FitFinished():
                self.top_words(f"topics{self._ending}", event.model)
                if self.summarise:
                    per_token = event.elbo() / event.model.observations(event.data)
                    self.hyperparameters(event.settings, {"elbo_per_token": per_token})
            case BeadsMeasured():
                heights = (event.elbos - event.elbos[[0, -1]].min()) / event.observations
                self._beads(event.iteration, heights)
                if event.iteration >= self._next_snapshot:
                    self._snapshot(event.iteration, event.arc_length, heights, "beads")
                    self._next_snapshot = 2 * event.iteration
            case PathCertified():
                profile = event.profile
                barrier = profile.barrier(event.lower_end) / event.observations
                self.writer.add_scalar("string/barrier_per_token", barrier, event.iteration)
                self.writer.add_scalar("string/beads", profile.position[-1] + 1, event.iteration)
                heights = (profile.elbo - event.lower_end) / event.observations
                self._snapshot(event.iteration, profile.arc_length, heights, "nodes")
            case StringFinished():
                link = event.connection
                self.final_path(Link.of(0, 1, link))
                self.top_words("topics/end_a", link.path.models[0])
                self.top_words("topics/end_b", link.path.models[-1])
                self.writer.add_text("verdict", plain_text(f"{link.verdict}: {link.reason}"))
                if self.summarise:
                    self.hyperparameters(event.settings | {"verdict": link.verdict}, connection_scalars(link))

    def hyperparameters(self, settings: Mapping[str, Any], scalars: Mapping[str, float | None]) -> None:
        values = {
            key: value if isinstance(value, int | float) else _setting(value)
            for key, value in settings.items()
        }
        metrics = {f"final/{name}": value for name, value in scalars.items() if value is not None}
        main = {
            f"at_a_glance/{name}": metrics[f"final/{name}"] for name in _MAIN if f"final/{name}" in metrics
        }
        self.writer.add_hparams(values, metrics | main)

    def top_words(self, tag: str, model: Model) -> None:
        if isinstance(model, TopicModel):
            topics = enumerate(zip(model.names, model.topic_shares(), model.top_words(), strict=True))
            rows = (
                f"| {topic} {plain_text(name)} | {share:.1%} | {plain_text(in_a_row(words))} |"
                for topic, (name, share, words) in topics
            )
            self.writer.add_text(tag, "\n".join(["| topic | share | words |", "|---|---|---|", *rows]))

    def chart(self, tag: str, chart: Chart, step: int = 0) -> None:
        from torchmep.reports.charts.printing import pixels  # Matplotlib is slow to import

        self.writer.add_image(tag, pixels(chart), step)

    def final_path(self, link: Link) -> None:
        """One curve a job, so that a sweep's paths lie over each other. Steps are thousandths of arc length."""
        lower_end, size = min(link.figures["end_elbos"]), link.figures["observations"]
        for tag, profile in ("elbo", link.profile), ("straight_line", link.line):
            # Steps between the nodes too, or TensorBoard's smoothing would bend the curve.
            steps = np.union1d(np.rint(_STEPS * profile.arc_length), np.arange(0, _STEPS, 5)).astype(int)
            heights = np.interp(steps / _STEPS, profile.arc_length, (profile.elbo - lower_end) / size)
            self.writer.add_curve(f"path/{tag}_by_arc_length", steps.tolist(), heights.tolist())

    def _beads(self, iteration: int, heights: NDArray[np.float64]) -> None:
        self.writer.add_scalar("string/lowest_bead_per_token", heights.min(), iteration)
        for bead, height in enumerate(heights):
            self.writer.add_scalar(f"string_beads/elbo_{bead:03}", height, iteration)

    def _snapshot(
        self, iteration: int, arc: NDArray[np.float64], heights: NDArray[np.float64], of: str
    ) -> None:
        span = (-10 * _NOISE, 10 * _NOISE) if np.abs(heights).max() < _NOISE else (None, None)
        panel = Panel(
            [
                Mark("rule", y=0, colour=GREY, size=1),
                Mark("line", arc, heights),
                Mark("point", arc, heights),
            ],
            Axis("arc length from end A to end B", 0, 1),
            Axis("ELBO above the lower end, per observation", *span),
            f"{of.capitalize()} at iteration {iteration}",
        )
        self.chart("path/profile", Chart([panel], width=440, height=240), iteration)


def _setting(value: Any) -> float | str:
    return float(value) if isinstance(value, Real) else "default" if value is None else str(value)
