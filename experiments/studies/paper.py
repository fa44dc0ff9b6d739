"""12. The paper's experiment at its own size: SVI on two million documents, and the string on 2,000 others."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure
from pandas import DataFrame

import torchmep
from experiments.studies.choices import PAPER
from experiments.studies.common import DIPS, GREY, Row, Setup, dips, draw_means, panels, with_legend
from torchmep import Corpus, SVIConfig
from torchmep.config import DataConfig

SVI = SVIConfig(start="random", passes=1, batch_size=1024)
METHODS = {"the paper's": PAPER | {"schedule": "converge"}, "relaxed and aligned": {}}


def planted_store(setup: Setup) -> Corpus:
    """It takes 1.5 GB of disk, and stays for the next run."""
    folder = Path(setup.out, f"paper-{setup.size}", "store")
    if folder.exists():
        return Corpus.read(folder)
    documents, words = setup.pick((100, 100), (2_002_000, 10_000))
    return torchmep.prepare(DataConfig(documents=documents, words=words, true_topics=20, length=100), folder)


def measured(
    train: Corpus, heldout: Corpus, topics: int, seeds: tuple[int, int], setup: Setup
) -> Iterator[Row]:
    a, b = (torchmep.fit(train, topics, seed=seed, svi=SVI).for_corpus(heldout) for seed in seeds)
    for method, changes in METHODS.items():
        link = torchmep.connect(a, b, heldout, string=setup.fixed(**changes))
        rise = float(link.path.elbos(heldout).max() - max(link.end_elbos)) / link.observations
        about = {"method": method, "documents": len(train), "fits_moved": a.shift(b.aligned_to(a))}
        yield about | dips(link) | {"above_ends": rise}


def rows(setup: Setup) -> Iterator[Row]:
    train, heldout = planted_store(setup).split(setup.pick(0.3, 1 / 1001))
    for pair, seeds in setup.pairs(3):
        for topics in setup.pick([3], [10, 20, 40]):
            found = partial(measured, train, heldout.resident(), topics, seeds, setup)
            yield from (
                {"topics": topics, "pair": pair} | row for row in setup.kept(f"{topics} {pair}", found)
            )


def figure(table: DataFrame) -> Figure:
    picture, axes = panels(2)
    series = (
        ("line", "straight line", *DIPS[0][2:]),
        DIPS[1],
        ("above_ends", "rise above both ends", GREY, "D"),
    )
    for panel, (method, part) in zip(axes, table.groupby("method", sort=False), strict=True):
        draw_means(panel, part, "topics", series)
        panel.set(title=method, xlabel="K, with 20 planted", ylabel="nats per token")
    return with_legend(picture)
