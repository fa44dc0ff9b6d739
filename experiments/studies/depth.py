"""10. Do paths flatten with depth, and with width? Every depth has the same pairs of seeds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from matplotlib.figure import Figure
from pandas import DataFrame

import torchmep
from experiments.studies.common import TEXTBOOK, Row, Setup, dips, draw_means, with_legend
from experiments.studies.hierarchy import planted_hierarchy
from experiments.studies.matched import matched_pairs, relaxed
from torchmep import Corpus, Model, StringConfig, SVIConfig
from torchmep.paths.valley import deepest_valley

NETWORKS = {
    24: ([], [6], [6, 2]),
    12: ([], [3, 2]),
    48: ([], [12, 4]),
}  # the layers above each number of topics
SEEDS, PAIRS = 40, 10


@dataclass(frozen=True, kw_only=True)
class Cell:
    name: str
    corpus: Corpus
    svi: SVIConfig | None
    topics: int
    layers: list[int]
    string: StringConfig

    def optima(self, seeds: Iterable[int]) -> list[tuple[Model, float]]:
        fit = partial(torchmep.fit, self.corpus, self.topics, model="deep", layers=self.layers, svi=self.svi)
        return relaxed((fit(seed=seed) for seed in seeds), self.corpus, self.string)


def cells(setup: Setup) -> Iterator[Cell]:
    """Planted topics are fitted from a random start, so that the seeds differ."""
    string = setup.fixed(relax=False, beads=11, iterations=60)
    corpora = {
        "AP": (setup.small("ap"), None),
        "KOS": (setup.small("kos"), None),
        "planted": (planted_hierarchy(setup.pick(30, 500), (2, 3, 4), length=100), TEXTBOOK),
    }
    for topics, networks in setup.pick({3: ([2],)}, NETWORKS).items():
        for name, (corpus, svi) in setup.pick({"planted": corpora["planted"]}, corpora).items():
            for layers in networks:
                yield Cell(name=name, corpus=corpus, svi=svi, topics=topics, layers=layers, string=string)
    finer = replace(string, beads=21, iterations=150)
    for layers in setup.pick([], NETWORKS[24][::2]):
        yield Cell(name="AP", corpus=corpora["AP"][0], svi=None, topics=24, layers=layers, string=finer)


def matched_seeds(cell: Cell, setup: Setup) -> Iterator[Row]:
    """Those whose optima are nearest in ELBO with no layers."""
    optima = replace(cell, layers=[]).optima(range(setup.pick(2, SEEDS)))
    for ends in matched_pairs(optima, PAIRS, float("inf")):
        yield {"seeds": [end.recipe.seed for end in ends]}


def measured(cell: Cell, setup: Setup) -> Iterator[Row]:
    for pair, row in enumerate(
        setup.kept(f"seeds {cell.name} {cell.topics}", partial(matched_seeds, cell, setup))
    ):
        (a, _), (b, _) = cell.optima(row["seeds"])
        link = torchmep.connect(a, b, cell.corpus, string=cell.string)
        about = {
            "corpus": cell.name,
            "topics": cell.topics,
            "depth": len(cell.layers),
            "beads": len(link.path),
        }
        used = zip("12", [*a.units_in_use(), 0, 0], [*b.units_in_use(), 0, 0], strict=False)
        yield (
            about
            | {"pair": pair, "elbo": min(link.end_elbos) / link.observations}
            | {f"used_{layer}": (first + second) / 2 for layer, first, second in used}
            | dips(link)
            | {"valley_at_beads": deepest_valley(link.path.elbos(cell.corpus)) / link.observations}
        )


def rows(setup: Setup) -> Iterator[Row]:
    for cell in cells(setup):
        key = f"{cell.name} {cell.topics} {cell.layers} beads {cell.string.beads}"
        yield from setup.kept(key, partial(measured, cell, setup))


def figure(table: DataFrame) -> Figure:
    picture, table = Figure((12, 6.5), layout="constrained"), table[table.beads == table.beads.min()]
    for (above, below), (name, part) in zip(
        picture.subplots(2, 3).T, table.groupby("corpus", sort=False), strict=False
    ):
        middle = part.topics.iloc[0]
        draw_means(above, part[part.topics == middle], "depth")
        draw_means(below, part[part.depth == part.depth.max()].sort_values("topics"), "topics")
        above.set(title=f"{name}, K = {middle}", xlabel="layers above the topics", ylabel="nats per token")
        below.set(title=f"{name}, with the most layers", xlabel="K", ylabel="nats per token")
    return with_legend(picture)
