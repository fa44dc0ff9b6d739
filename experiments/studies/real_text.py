"""1. Are optima on real text joined by nearly flat paths?"""

from collections.abc import Iterator

from matplotlib.figure import Figure
from pandas import DataFrame

import torchmep
from experiments.studies.common import Row, Setup, barriers, draw_barriers, panels, with_legend

NAMES = {"sotu": "State of the Union", "ap": "AP", "nyt": "NYT"}


def rows(setup: Setup) -> Iterator[Row]:
    for name, train in [(name, setup.split(name)[0]) for name in setup.pick(["ap"], NAMES)]:
        for pair, seeds in setup.pairs():
            a, b = (torchmep.fit(train, 20, seed=seed) for seed in seeds)
            yield {"corpus": NAMES[name], "pair": pair} | barriers(a, b, train, setup.fixed())[0]


def figure(table: DataFrame) -> Figure:
    picture, (axes,) = panels(1)
    draw_barriers(axes, table, "corpus")
    axes.set(title="K = 20; 15 and 29 beads", xlabel="")
    return with_legend(picture)
