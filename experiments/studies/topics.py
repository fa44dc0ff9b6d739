"""2. Do paths get flatter as K grows past the true number, and are they nearly flat below it?"""

from collections.abc import Iterator

from matplotlib.figure import Figure
from pandas import DataFrame

import torchmep
from experiments.studies.common import TEXTBOOK, Row, Setup, barriers, draw_barriers, panels, with_legend


def rows(setup: Setup) -> Iterator[Row]:
    corpus = torchmep.synthetic(setup.pick(40, 300), true_topics=6)
    for topics in setup.pick([3, 8], [2, 3, 4, 5, 6, 8, 12, 20]):
        for pair, seeds in setup.pairs(8):
            a, b = (torchmep.fit(corpus, topics, seed=seed, svi=TEXTBOOK) for seed in seeds)
            yield {"topics": topics, "pair": pair} | barriers(a, b, corpus, setup.fixed(tolerance=2e-5))[0]


def figure(table: DataFrame) -> Figure:
    picture, (axes,) = panels(1)
    draw_barriers(axes, table, "topics")
    axes.set(title="Six planted topics", xlabel="K")
    return with_legend(picture)
