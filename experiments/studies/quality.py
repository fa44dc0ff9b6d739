"""6. Are the models along a path any good, and does averaging their predictions beat averaging the ends'?

Here perplexity is scored on one binomial half of each held-out document, so that predictions can be averaged.
"""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from pandas import DataFrame

import torchmep
from experiments.studies.common import BLUE, ORANGE, Row, Setup, panels, with_legend
from torchmep import Corpus, LDAVariational

NAMES = {"ap": "AP", "sotu": "State of the Union"}


class Completion:
    def __init__(self, heldout: Corpus) -> None:
        seen = heldout.counts.copy()
        seen.data = np.random.default_rng(0).binomial(seen.data, 0.5)
        self.seen, self.scored = Corpus.from_counts(seen, heldout.vocabulary), (heldout.counts - seen).tocoo()

    def predictions(self, model: LDAVariational) -> np.ndarray:
        return (
            model.transform(self.seen)[self.scored.row] * model.word_probabilities().T[self.scored.col]
        ).sum(1)

    def perplexity(self, *predictions: np.ndarray) -> float:
        return float(np.exp(-np.average(np.log(np.mean(predictions, axis=0)), weights=self.scored.data)))


def rows(setup: Setup) -> Iterator[Row]:
    for name in setup.pick(["ap"], NAMES):
        train, heldout = setup.split(name)
        test = Completion(heldout)
        fits = [torchmep.fit(train, 20, seed=seed) for seed in range(setup.pick(2, 10))]
        independent = list(map(test.predictions, fits))
        for pair, seeds in setup.pairs():
            link = torchmep.connect(*(fits[seed] for seed in seeds), train, string=setup.fixed())
            about, along = {"corpus": NAMES[name], "pair": pair}, list(map(test.predictions, link.path.beads))
            for bead, arc_length, predictions in zip(
                link.path.beads, link.path.arc_lengths(), along, strict=True
            ):
                scores = {
                    "perplexity": test.perplexity(predictions),
                    "coherence": torchmep.coherence(bead, train).mean(),
                }
                yield about | {"model": "bead", "arc_length": arc_length} | scores
            for model, members in {
                "one fit": [independent[seeds[0]]],
                "one end": along[:1],
                "both ends": [along[0], along[-1]],
                "all beads": along,
                "both fits": [independent[seed] for seed in seeds],
                "ten fits": independent,
            }.items():
                yield about | {"model": model, "perplexity": test.perplexity(*members)}


def figure(table: DataFrame) -> Figure:
    picture, (scores, coherences, averages) = panels(3, 4)
    for (corpus, part), colour in zip(table.groupby("corpus", sort=False), (BLUE, ORANGE), strict=False):
        for pair, of_pair in part.groupby("pair"):
            beads, others = of_pair[of_pair.model == "bead"], of_pair[of_pair.model != "bead"]
            ends = beads.perplexity.iloc[[0, -1]].mean()
            style = {"color": colour, "linewidth": 1, "linestyle": "-" if colour == BLUE else "--"}
            scores.plot(
                beads.arc_length, 100 * (beads.perplexity / ends - 1), label=None if pair else corpus, **style
            )
            coherences.plot(beads.arc_length, beads.coherence, **style)
            averages.plot(
                others.model,
                100 * (others.perplexity / ends - 1),
                "o" if colour == BLUE else "^",
                color=colour,
                markersize=4,
            )
    scores.set(xlabel="arc length", ylabel="perplexity over the ends' (%)")
    coherences.set(xlabel="arc length", ylabel="coherence (NPMI)")
    averages.set(ylabel="perplexity over the ends' (%)", xlabel="predictions averaged over")
    averages.tick_params(axis="x", rotation=30)
    return with_legend(picture)
