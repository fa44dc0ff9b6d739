"""How often two standard errors cover the true barrier, on noisy functions whose means have closed forms."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

import torchmep


class Problem(NamedTuple):
    function: Callable[[Tensor], Tensor]
    barrier: float  # between the optima near (−1, 0) and (1, 0)


def double_well(noise: float) -> Problem:
    """With z = x + noise·ε, E z⁴ = x⁴ + 6 x² noise² + 3 noise⁴."""

    def function(x: Tensor) -> Tensor:
        z = x + noise * torch.randn(2)
        return -((z[0] ** 2 - 1) ** 2) - z[1] ** 2

    return Problem(function, (1 - 3 * noise**2) ** 2)


def ring(noise: float, tilt: float = 0.0) -> Problem:
    """The mean is −|x|⁴ + 2 (1 − 4 noise²) |x|² + tilt·x₁², and a constant. The straight line crosses a hole."""

    def function(x: Tensor) -> Tensor:
        z = x + noise * torch.randn(2)
        return -((z @ z - 1) ** 2) + tilt * z[0] ** 2

    return Problem(function, (1 - 4 * noise**2) * tilt + tilt**2 / 4)


def with_added_noise(problem: Problem) -> Problem:
    """Noise that shared draws cancel completely, so that only the search's own error is left."""
    return problem._replace(function=lambda x: problem.function(x) + torch.randn(()))


def joined(problem: Problem, **settings: object) -> torchmep.Connection:
    ends = (torchmep.StochasticModel(problem.function, torch.tensor([side, 0.0])) for side in (-1, 1))
    return torchmep.connect(*ends, string=torchmep.StringConfig(**settings))


PROBLEMS = {
    "double well, noise 0.1": double_well(0.1),
    "double well, noise 0.3": double_well(0.3),
    "double well, added noise": with_added_noise(double_well(0.0)),
    "ring, noise 0.1": ring(0.1),
    "tilted ring, noise 0.1": ring(0.1, tilt=0.2),
}


def main() -> None:
    from common import parser_for, print_header, print_row  # here, since the tests import this file

    parser = parser_for(__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--beads", type=int, default=torchmep.StringConfig.beads)
    arguments = parser.parse_args()
    print_header("problem", "true barrier", "mean found", "mean error", "covered", "verdicts")
    for name, problem in PROBLEMS.items():
        run = partial(joined, problem, beads=arguments.beads)
        links = [run(seed=seed) for seed in range(arguments.runs)]
        barriers, errors = np.array([(link.barrier, link.barrier_error) for link in links]).T
        verdicts = Counter(link.verdict for link in links)
        print_row(
            name,
            f"{problem.barrier:.4f}",
            f"{barriers.mean():.4f}",
            f"{errors.mean():.4f}",
            f"{np.sum(np.abs(barriers - problem.barrier) <= 2 * errors)} of {len(links)}",
            ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()),
        )


if __name__ == "__main__":
    main()
