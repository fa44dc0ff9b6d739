"""Beside other tools' online variational LDA, on the same documents and priors, and by one scorer.

sklearn  one pass of textbook SVI beside scikit-learn's, on one thread
gensim   time to an equal perplexity on a store, beside `LdaMulticore` on every core. torchmep's time is that of
         the whole fit, with its start. The start is lengthened until the fit predicts as well as gensim's
"""

import os
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from common import ALPHA, ETA, FILES, parser_for, print_header, print_row, splits, timed, use_threads
from gensim.models import LdaMulticore
from sklearn.decomposition import LatentDirichletAllocation
from threadpoolctl import threadpool_limits

import torchmep
from torchmep import Corpus, LDAVariational, SVIConfig
from torchmep.trainers.events import Progress

SWEEPS = 3, 6, 12, 24, 48, None  # None is the default


def our_pass(train: Corpus, topics: int, seed: int) -> tuple[float, LDAVariational]:
    """It is timed to its last minibatch, like scikit-learn's."""
    ticks = [time.perf_counter()]

    def tick(event: object) -> None:
        if isinstance(event, Progress):
            ticks.append(time.perf_counter())

    svi = SVIConfig(start="random", passes=1, batch_size=128)
    model = torchmep.fit(train, topics, alpha=ALPHA, eta=ETA, seed=seed, svi=svi, callbacks=[tick])
    return ticks[-1] - ticks[0], model


def sklearn_pass(train: Corpus, topics: int, seed: int) -> tuple[float, LDAVariational]:
    model = LatentDirichletAllocation(
        topics, doc_topic_prior=ALPHA, topic_word_prior=ETA, total_samples=len(train), random_state=seed
    )
    shuffled = train.counts[np.random.default_rng(seed).permutation(len(train))].astype(np.float64)
    # partial_fit is one pass in batches of 128, without the scoring pass that ends fit.
    seconds, _ = timed(lambda: model.partial_fit(shuffled))
    return seconds, LDAVariational.from_sklearn(model, train.vocabulary)


def beside_sklearn(arguments: Namespace) -> None:
    use_threads(1)
    arguments.corpora = arguments.corpora or ["ap", "nyt", "imdb", "dblp", "sotu"]
    names = "torchmep (s)", "scikit-learn (s)", "Times as fast", "Perplexity", "scikit-learn's", "Difference"
    print_header("Corpus", "K", *names)
    for corpus, train, heldout in splits(arguments):
        for topics in arguments.topics or [10, 20, 50, 100]:
            our_pass(train.take(slice(50)), topics, 0)  # warms the kernels
            # After one pass, perplexity varies by a percent or more with the seed.
            runs = [[fit(train, topics, seed) for fit in (our_pass, sklearn_pass)] for seed in range(3)]
            scores = [[(seconds, model.perplexity(heldout)) for seconds, model in run] for run in runs]
            (fast, mine), (slow, their) = np.mean(scores, axis=0)
            times = f"{fast:.2f}", f"{slow:.2f}", f"{slow / fast:.1f}"
            print_row(corpus, topics, *times, f"{mine:.0f}", f"{their:.0f}", f"{mine / their - 1:+.1%}")


class BagsOfWords:
    """A store as gensim streams a corpus."""

    def __init__(self, store: Corpus) -> None:
        self.store = store

    def __len__(self) -> int:
        return len(self.store)

    def __iter__(self) -> Iterator[list[tuple[int, int]]]:
        for block in self.store.blocks():
            pairs = list(zip(block.counts.indices.tolist(), block.counts.data.tolist(), strict=True))
            yield from map(pairs.__getitem__, map(slice, block.counts.indptr[:-1], block.counts.indptr[1:]))


def gensim_fit(train: Corpus, topics: int, passes: int) -> LdaMulticore:
    words, settings = dict(enumerate(train.vocabulary)), {"alpha": ALPHA, "eta": ETA, "eval_every": None}
    with threadpool_limits(1):  # its workers are processes
        return LdaMulticore(
            BagsOfWords(train), topics, words, os.cpu_count(), passes=passes, random_state=0, **settings
        )


def race_gensim(name: str, store: Corpus, topics: int, passes: list[int]) -> None:
    train, heldout = store.split(0.1)
    heldout = heldout.resident(1_000_000)

    @cache
    def ours(sweeps: int | None) -> tuple[float, float]:
        svi = SVIConfig(sweeps=sweeps)
        seconds, model = timed(partial(torchmep.fit, train, topics, alpha=ALPHA, eta=ETA, svi=svi))
        return seconds, model.perplexity(heldout)

    torchmep.fit(train.take(slice(50)), topics)  # warms the kernels
    for count in passes:
        slow, model = timed(partial(gensim_fit, train, topics, count))
        level = LDAVariational.from_gensim(model).perplexity(heldout)
        enough = next((sweeps for sweeps in SWEEPS if ours(sweeps)[1] <= level), None)
        for sweeps in dict.fromkeys([enough, None]):
            fast, perplexity = ours(sweeps)
            theirs, mine = (f"{slow:.1f}", f"{level:,.0f}"), (f"{fast:.1f}", f"{perplexity:,.0f}")
            print_row(name, topics, count, *theirs, sweeps or "default", *mine, f"{slow / fast:.1f}")


def beside_gensim(arguments: Namespace) -> None:
    names = "gensim's passes", "Seconds", "Perplexity", "torchmep's sweeps", "Seconds", "Perplexity"
    print_header("Corpus", "K", *names, "Times as fast")
    with tempfile.TemporaryDirectory() as folder:
        stores = {path.name: Corpus.read(path) for path in arguments.stores}
        for name in arguments.corpora or ([] if stores else ["imdb"]):
            stores[name] = torchmep.prepare(arguments.data / FILES[name], Path(folder, name))
        for name, store in stores.items():
            for topics in arguments.topics or [100]:
                race_gensim(name, store, topics, arguments.passes)


def main() -> None:
    parts = {"sklearn": beside_sklearn, "gensim": beside_gensim}
    parser = parser_for(__doc__, ["imdb"])
    parser.set_defaults(corpora=None)
    parser.add_argument("part", choices=parts)
    parser.add_argument(
        "--stores", nargs="+", type=Path, default=[], help="for gensim, as scale.py makes them"
    )
    parser.add_argument("--passes", nargs="+", type=int, default=[1, 3], help="gensim's")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
