"""7. Does the same hold for Gaussian mixtures with too few, enough and too many components?"""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from pandas import DataFrame

import torchmep
from experiments.studies.common import Row, Setup, barriers, draw_barriers, panels, with_legend

CENTRES = np.array([(0, 0), (6, 0), (0, 7), (7, 6), (13, 3)])
POINTS = 300
PRIOR = torchmep.MixturePrior(mean_precision=0.01, covariance=1)


def rows(setup: Setup) -> Iterator[Row]:
    points = CENTRES[np.arange(POINTS) % len(CENTRES)] + np.random.default_rng(0).standard_normal((POINTS, 2))
    for components in setup.pick([3], [2, 3, 4, 5, 7, 10]):
        for pair, seeds in setup.pairs(10):
            a, b = (torchmep.fit_mixture(points, components, seed=seed, prior=PRIOR) for seed in seeds)
            used = {
                f"used_{end}": int((fit.responsibilities.sum(0) > 1).sum())
                for end, fit in (("a", a), ("b", b))
            }
            found = barriers(a, b, points, setup.fixed(iterations=300))[
                0
            ]  # a mixture's beads take small steps
            yield {"components": components, "pair": pair} | used | found


def figure(table: DataFrame) -> Figure:
    picture, (axes,) = panels(1)
    draw_barriers(axes, table, "components", "point", flat=0.01 / POINTS)
    axes.set_title("Five clusters")
    return with_legend(picture)
