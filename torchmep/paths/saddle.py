"""Find the pass: the saddle at the lowest point of a path.

Two points straddle the ridge. Ascent pushes them apart across it and carries both towards the saddle
along it. After each step they are drawn in again, around the lowest point of the line between them.
Only steps and blends are used, so no point is ever extrapolated out of the model's domain.
"""

from dataclasses import dataclass
from typing import Any, Self

from torchmep.models.protocol import Model
from torchmep.paths.string_path import StringPath

_MOST_ITERATIONS = 1000
_PATIENCE = 10  # iterations over which the height must have settled
_NARROWINGS = 6  # each halves the bracket


@dataclass
class Bracket:
    left: Model
    right: Model
    width: float
    iterations: int = 0
    narrowings: int = 0
    height: float | None = None  # at the last check
    converged: bool = False
    finished: bool = False

    @classmethod
    def around(cls, path: StringPath, position: float) -> Self:
        reach = min(0.5, position, len(path) - 1 - position)
        left, right = path.at(position - reach), path.at(position + reach)
        return cls(left, right, left.euclidean_distance(right))

    def centre(self) -> Model:
        return self.left.towards(self.right, 0.5)

    def advance(self, data: Any, level: float) -> bool:
        """Take one step, unless the search is over. `level` is the model's level for flat."""
        if self.finished:
            return False
        left, right = self.left.copy(), self.right.copy()
        left.each(lambda point: point.bead_step(data), (left, right))
        before, middle, after = left.each(lambda part: left.towards(right, part).value(data), (0.0, 0.5, 1.0))
        bend = before - 2 * middle + after
        lowest = 0.5 - (after - before) / (4 * bend) if bend > 0 else -1.0
        self.iterations += 1
        if not 0 < lowest < 1:  # both points are on one side now; the last bracket stands
            self.finished = True
            return True
        half = min(lowest, 1 - lowest, self.width / 2 / left.euclidean_distance(right))
        self.left, self.right = left.towards(right, lowest - half), left.towards(right, lowest + half)

        if self.iterations % _PATIENCE == 0:
            height = self.centre().value(data)
            if self.height is not None and abs(height - self.height) < level / 10 / 3**self.narrowings:
                self.width, self.narrowings = self.width / 2, self.narrowings + 1
            self.height, self.converged = height, self.narrowings >= _NARROWINGS - 2
        self.finished = self.narrowings > _NARROWINGS or self.iterations >= _MOST_ITERATIONS
        return True
