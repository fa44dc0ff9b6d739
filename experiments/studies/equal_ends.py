"""9. Studies 1 to 3 again, between different optima of nearly equal ELBO."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from matplotlib.figure import Figure
from pandas import DataFrame

import torchmep
from experiments.studies.common import TEXTBOOK, Row, Setup, dips, draw_means, with_legend
from experiments.studies.matched import WIDEST_GAP, matched_pairs, relaxed
from experiments.studies.real_text import NAMES
from torchmep import Corpus, SVIConfig

LABELS = {"K": ("Six planted topics", "K"), "real text": ("K = 20", "")}


@dataclass(frozen=True, kw_only=True)
class Cell:
    case: str
    value: str  # the corpus, K or the number of documents
    corpus: Corpus
    topics: int
    svi: SVIConfig | None = None
    seeds: int = 12
    pairs: int = 5


def cells(setup: Setup) -> Iterator[Cell]:
    planted = torchmep.synthetic(setup.pick(40, 300), true_topics=6)
    for topics in setup.pick([3], [2, 3, 4, 5, 6, 8, 12, 20]):
        yield Cell(
            case="K", value=str(topics), corpus=planted, topics=topics, svi=TEXTBOOK, seeds=60, pairs=8
        )
    for name in setup.pick(["ap"], NAMES):
        yield Cell(case="real text", value=NAMES[name], corpus=setup.split(name)[0], topics=20)
    news, planted = setup.split("ap")[0], torchmep.synthetic(setup.pick(40, 6400), true_topics=6)
    for documents in setup.pick([], [125, 500, 2000]):
        yield Cell(
            case="AP, K = 10", value=str(documents), corpus=news.sample(documents), topics=10, seeds=16
        )
    for documents in setup.pick([], [100, 400, 1600, 6400]):
        for topics in 4, 12:
            case, sample = f"planted 6, K = {topics}", planted.sample(documents)
            yield Cell(case=case, value=str(documents), corpus=sample, topics=topics, svi=TEXTBOOK, seeds=24)


def measured(cell: Cell, setup: Setup) -> Iterator[Row]:
    corpus, string = cell.corpus, setup.fixed(relax=False, tolerance=2e-5 if cell.svi else None)
    fits = (
        torchmep.fit(corpus, cell.topics, seed=seed, svi=cell.svi)
        for seed in range(setup.pick(2, cell.seeds))
    )
    pairs = matched_pairs(
        relaxed(fits, corpus, string), cell.pairs, setup.pick(1, WIDEST_GAP) * corpus.tokens
    )
    for pair, (a, b) in enumerate(pairs):
        link, refined = torchmep.connect(a, b, corpus, string=string), float("nan")
        if cell.case == "real text":
            adaptive = replace(string, schedule="refine", iterations=setup.pick(2, 200), saddle=False)
            refined = torchmep.connect(a, b, corpus, string=adaptive).barrier_per_token
        about = {
            "case": cell.case,
            "value": cell.value,
            "pair": pair,
            "elbo": min(link.end_elbos) / corpus.tokens,
        }
        yield about | dips(link) | {"refined": refined}


def rows(setup: Setup) -> Iterator[Row]:
    for cell in cells(setup):
        yield from setup.kept(f"{cell.case} {cell.value}", partial(measured, cell, setup))


def figure(table: DataFrame) -> Figure:
    picture = Figure((12, 6.5), layout="constrained")
    places = [["K"] * 2 + ["real text"], ["AP, K = 10", "planted 6, K = 4", "planted 6, K = 12"]]
    for case, axes in picture.subplot_mosaic(places).items():
        if (table.case == case).any():
            draw_means(axes, table[table.case == case], "value")
        title, xlabel = LABELS.get(case, (case, "documents"))
        axes.set(title=title, xlabel=xlabel, ylabel="nats per token")
    return with_legend(picture)
