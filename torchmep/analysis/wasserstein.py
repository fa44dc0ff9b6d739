"""Look for violations of convexity in a mean-field problem. Finding none proves nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from torchmep.models.mean_field.grid import GridSolution
from torchmep.models.mean_field.model import MeanFieldVariational

_PLACES = 4000
_PAIRS = 200


@dataclass(frozen=True)
class CurvatureChecks:
    claimed: float | None  # the target's own C, which is analytic or asserted
    sampled: float  # the smallest eigenvalue of ∇²Φ that was seen
    sampled_at: tuple[float, ...]
    geodesic: float  # the smallest ĉ, over random pairs and all pairs of optima
    witness: tuple[MeanFieldVariational, MeanFieldVariational]
    local: tuple[float, ...]  # F's smallest curvature at each optimum
    discretisation_error: float  # in the best optimum's F, against twice the resolution
    solution: GridSolution  # the best optimum on the grid

    @property
    def lowest(self) -> float:
        return min(self.sampled, self.geodesic, *self.local)

    @property
    def is_contradicted(self) -> bool:
        """Whether a check found less curvature than was claimed."""
        return self.claimed is not None and self.lowest < self.claimed - 1e-4 * max(abs(self.claimed), 1e-2)


def check_curvature(optima: Sequence[MeanFieldVariational], seed: int) -> CurvatureChecks:
    best, random = optima[0], np.random.default_rng(seed)
    target, solution = best.target, best.on_grid()
    low, high = target.bounds
    # Half of the places fill the grid, and half lie where the target's mass does.
    spreads = np.sqrt((target.marginals * (target.grid - target.means[:, None]) ** 2).sum(1))
    shape = _PLACES // 2, target.dimensions
    places = np.vstack(
        [random.uniform(low, high, shape), random.normal(target.means, spreads, shape).clip(low, high)]
    )
    curvatures = target.lowest_curvatures(places)

    def random_model() -> MeanFieldVariational:
        means = random.normal(target.means, spreads).clip((3 * low + high) / 4, (low + 3 * high) / 4)
        room = np.minimum(means - low, high - means) / 5.1
        return best.gaussian(
            target, means, np.minimum(spreads, room) * random.uniform(0.1, 1, target.dimensions)
        )

    pairs = [*combinations(optima, 2), *((random_model(), random_model()) for _ in range(_PAIRS))]
    geodesic = [a.geodesic_curvature(b) for a, b in pairs]
    fine = best.on_grid(target.doubled())
    errors = fine.free_energy - solution.free_energy, best.from_grid(fine).value(None) - best.value(None)
    return CurvatureChecks(
        claimed=target.convexity,
        sampled=float(curvatures.min()),
        sampled_at=tuple(places[curvatures.argmin()].tolist()),
        geodesic=min(geodesic),
        witness=pairs[int(np.argmin(geodesic))],
        local=tuple(-optimum.hessian().largest(1)[0] for optimum in optima),
        discretisation_error=max(map(abs, errors)),
        solution=solution,
    )
