"""3. Do paths get flatter with more data?"""

from collections.abc import Iterator

from matplotlib.figure import Figure
from pandas import DataFrame

import torchmep
from experiments.studies.common import SERIES, TEXTBOOK, Row, Setup, barriers, draw_barriers, with_legend


def rows(setup: Setup) -> Iterator[Row]:
    planted, news = torchmep.synthetic(6400, true_topics=6), setup.split("ap")[0]
    for case, corpus, topics, svi, sizes in (
        ("planted 6, K = 4", planted, 4, TEXTBOOK, [100, 400, 1600, 6400]),
        ("planted 6, K = 12", planted, 12, TEXTBOOK, [100, 400, 1600, 6400]),
        ("AP, K = 10", news, 10, None, [125, 500, 2000]),
    ):
        for documents in setup.pick([30], sizes):
            sample = corpus.sample(documents)
            for pair, seeds in setup.pairs():
                a, b = (torchmep.fit(sample, topics, seed=seed, svi=svi) for seed in seeds)
                found = barriers(a, b, sample, setup.fixed(tolerance=2e-5 if svi else None))[0]
                yield {"case": case, "documents": documents, "pair": pair} | found


def figure(table: DataFrame) -> Figure:
    picture = Figure((11, 6), layout="constrained")
    for (above, below), (case, part) in zip(
        picture.subplots(2, 3).T, table.groupby("case", sort=False), strict=True
    ):
        draw_barriers(above, part, "documents")
        totals = part.assign(**{column: part[column] * part.observations for column, *_ in SERIES})
        draw_barriers(below, totals, "documents", unit="", flat=None)
        above.set(title=case, xlabel="")
        for axes in above, below:
            axes.spines[["top", "right"]].set_visible(False)
    return with_legend(picture)
