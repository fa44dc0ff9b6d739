"""4. What does each choice do? One is changed at a time, on 1,000 AP articles at K = 10."""

from collections.abc import Iterator

from matplotlib.figure import Figure
from pandas import DataFrame

import torchmep
from experiments.studies.common import (
    BLUE,
    TEXTBOOK,
    Row,
    Setup,
    barriers,
    draw_barriers,
    panels,
    with_legend,
)

PAPER = {"relax": False, "align": False, "metric": "euclidean"}
CHANGES = {
    "as is": {},
    "4 beads": {"beads": 4},
    "29 beads": {"beads": 29},
    "Euclidean": {"metric": "euclidean"},
    "not aligned": {"align": False},
    "not relaxed": {"relax": False},
}


def rows(setup: Setup) -> Iterator[Row]:
    train, heldout = setup.split("ap")
    train = train.sample(1000)
    for pair, seeds in setup.pairs():
        collapsed, textbook = (
            [torchmep.fit(train, 10, seed=seed, svi=svi) for seed in seeds] for svi in (None, TEXTBOOK)
        )
        cases = {name: (collapsed, train, change) for name, change in CHANGES.items()}
        cases["random start"] = textbook, train, {}
        cases["the paper's"] = [fit.for_corpus(heldout) for fit in textbook], heldout, PAPER
        for name, (ends, data, change) in cases.items():
            found = barriers(*ends, data, setup.fixed(**change))[0]
            yield {"choice": name, "pair": pair, "perplexity": ends[0].perplexity(heldout)} | found


def figure(table: DataFrame) -> Figure:
    picture, (dips, rises) = panels(2, 4.2)
    picture.set_figwidth(11)
    draw_barriers(dips, table, "choice")
    rises.plot(table.choice, table.above_ends, "o", color=BLUE, markersize=4, alpha=0.7)
    rises.set_ylabel("rise above the ends (nats per token)")
    rises.set_yscale("symlog", linthresh=1e-3)
    for axes in dips, rises:
        axes.set_xlabel("")
        axes.tick_params(axis="x", rotation=30)
    return with_legend(picture)
