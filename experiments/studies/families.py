"""11. LDA, Poisson factorisation and ProdLDA on the same text: how deep are the dips, and how far do topics move?"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure
from pandas import DataFrame

import torchmep
from experiments.studies.common import BLUE, GREEN, Row, Setup, dips, draw_means, with_legend
from torchmep import Corpus

NAMES = {"lda": "LDA", "poisson": "Poisson", "prodlda": "ProdLDA"}
TOPICS = 12


def measured(corpus: Corpus, family: str, setup: Setup) -> Iterator[Row]:
    """ProdLDA's steps are small and noisy, so it takes more of them."""
    is_noisy = family == "prodlda"
    settings = {"steps": setup.pick(2, 1000), "hidden": [50]} if is_noisy else {}
    string = setup.fixed(beads=11, iterations=400 if is_noisy else 100)
    for pair, seeds in setup.pairs():
        a, b = (torchmep.fit(corpus, TOPICS, model=family, seed=seed, **settings) for seed in seeds)
        link = torchmep.connect(a, b, corpus, string=string)
        beads = link.path.models
        yield (
            {"pair": pair, "proved": link.certified, "error": link.barrier_error / link.observations}
            | dips(link)
            | {
                "travelled": sum(start.shift(end) for start, end in pairwise(beads)),
                "similarity": float(np.diag(beads[0].as_topics().similarities(beads[-1].as_topics())).mean()),
            }
        )


def rows(setup: Setup) -> Iterator[Row]:
    for name in setup.pick(["ap"], ["ap", "kos"]):
        corpus = setup.small(name)
        for family, title in NAMES.items():
            found = setup.kept(f"{name} {family}", partial(measured, corpus, family, setup))
            yield from ({"corpus": name.upper(), "family": title} | row for row in found)


def figure(table: DataFrame) -> Figure:
    picture = Figure((9, 6.5), layout="constrained")
    for (above, below), (name, part) in zip(
        picture.subplots(2, 2).T, table.groupby("corpus", sort=False), strict=False
    ):
        draw_means(above, part, "family")
        above.set(title=f"{name}, K = {TOPICS}", ylabel="nats per token")
        for column, label, colour in (
            ("moved", "between the ends", BLUE),
            ("travelled", "along the path", GREEN),
        ):
            below.plot(part.family, part[column], "o", color=colour, markersize=4, alpha=0.7, label=label)
        below.set(ylabel="share of tokens that change topic", ylim=(0, None), xlim=(-0.5, len(NAMES) - 0.5))
        below.legend(frameon=False)
        below.spines[["top", "right"]].set_visible(False)
    return with_legend(picture)
