"""How a search measures its paths: cheaply while it refines them, and by the bound in the end."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from torchmep.models.protocol import has_estimates
from torchmep.paths.bound import certify, proved_waves, rough_profile
from torchmep.paths.profile import Profile, Segment
from torchmep.paths.refinement import LOW
from torchmep.paths.sketch import sketch
from torchmep.paths.string_path import StringPath
from torchmep.trainers.search_state import SearchState


@dataclass(frozen=True, kw_only=True)
class Gauge:
    state: SearchState
    data: Any
    flat: float  # nats
    tolerance: float

    @property
    def is_sketched(self) -> bool:
        return self.state.is_proved and has_estimates(self.state.paths["current"].models[0])

    def rough(self, path: StringPath, known: Mapping[int, Segment]) -> Profile:
        """A sketch if the model has estimates, and otherwise a loose floor."""
        if not self.is_sketched:
            return rough_profile(path, self.data, self._rough_target, known, self.state.is_proved)
        return sketch(path, partial(self.estimates, path), known, self.tolerance, self._doubt)

    def estimates(self, path: StringPath, positions: Sequence[float]) -> list[float]:
        """About the ELBOs of those nodes."""
        found = path.models[0].each(lambda position: path.at(position).estimated_step(self.data), positions)
        return [estimate + self._constant for estimate in found]

    def certified(self, rough: Profile | None, on_progress: Callable[[int, int], None]) -> Profile:
        """The current path's floor. From a sketch, the state keeps each wave of segments as it is proved."""
        state, path = self.state, self.state.paths["current"]
        if rough is None or not self.is_sketched:
            return certify(
                path, self.data, self.tolerance, self._lower_end, rough, on_progress, state.is_proved
            )
        on_progress(len(state.proved), len(path) - 1)
        for wave in proved_waves(path, self.data, self.tolerance, self._lower_end, rough, len(state.proved)):
            state.proved += wave
            on_progress(len(state.proved), len(path) - 1)
        segments, state.proved = state.proved, []
        return Profile.of(segments, rough.arc_length[rough.on_beads])

    @property
    def _lower_end(self) -> float:
        return min(self.state.now.end_elbos)

    @cached_property
    def _constant(self) -> float:
        """What the estimates lack, which the first end's node shows."""
        estimate = self.state.paths["current"].at(0).estimated_step(self.data)
        return float(self.state.profiles["line"].elbo[0]) - estimate

    def _doubt(self, lowest: float) -> float:
        return max(self.flat / 2, (self._lower_end - lowest) / 10)

    def _rough_target(self, lowest: float) -> float:
        slack = max(self.tolerance, (self._lower_end - lowest) / 10)
        return min(self._lower_end - LOW * self.flat, lowest - slack)
