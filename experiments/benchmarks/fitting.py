"""The default fit beside tomotopy, and a pass of textbook SVI beside scikit-learn, on one thread.

Every system gets the same documents and priors. Its topics are imported and scored by
`LDAVariational.perplexity`. Loading the documents into a peer is not timed.
"""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import tomotopy
from common import ALPHA, ETA, parser_for, print_header, print_row, splits, timed, use_threads
from sklearn.decomposition import LatentDirichletAllocation

import torchmep
from torchmep import Corpus, LDAVariational
from torchmep.trainers.events import Progress

ONE_PASS = torchmep.SVIConfig(start="random", passes=1, batch_size=128)


def ours(
    train: Corpus, topics: int, seed: int, svi: torchmep.SVIConfig | None
) -> tuple[float, LDAVariational]:
    """The default fit is timed whole. One pass is timed to its last minibatch, like scikit-learn's."""
    ticks = [time.perf_counter()]

    def tick(event: object) -> None:
        if svi is None or isinstance(event, Progress):
            ticks.append(time.perf_counter())

    model = torchmep.fit(train, topics, alpha=ALPHA, eta=ETA, seed=seed, svi=svi, callbacks=[tick])
    return ticks[-1] - ticks[0], model


def gibbs(train: Corpus, topics: int, seed: int) -> tuple[float, LDAVariational]:
    return next(gibbs_chain(train, topics, seed, [200]))


def gibbs_chain(
    train: Corpus, topics: int, seed: int, stops: list[int]
) -> Iterator[tuple[float, LDAVariational]]:
    """The seconds so far and the topics, after each of those numbers of sweeps."""
    model = tomotopy.LDAModel(k=topics, alpha=ALPHA, eta=ETA, seed=seed)
    model.optim_interval = 0  # keep the priors equal
    words = np.array(train.vocabulary, object)
    for row in train.counts:
        if row.nnz:
            model.add_doc(words[np.repeat(row.indices, row.data)].tolist())
    column, seconds = {word: index for index, word in enumerate(train.vocabulary)}, 0.0
    for stop in stops:
        seconds += timed(partial(model.train, stop - model.global_step, workers=1))[0]
        # Words that no training document uses get the prior, as in the other systems.
        known, lam = LDAVariational.from_tomotopy(model), np.full((topics, len(words)), ETA)
        lam[:, [column[word] for word in known.vocabulary]] = known.lam.detach().numpy()
        yield seconds, LDAVariational(lam, alpha=ALPHA, eta=ETA, vocabulary=train.vocabulary)


def online(train: Corpus, topics: int, seed: int) -> tuple[float, LDAVariational]:
    model = LatentDirichletAllocation(
        topics, doc_topic_prior=ALPHA, topic_word_prior=ETA, total_samples=len(train), random_state=seed
    )
    shuffled = train.counts[np.random.default_rng(seed).permutation(len(train))].astype(np.float64)
    # partial_fit is one pass in batches of 128, without the scoring pass that ends fit.
    seconds, _ = timed(lambda: model.partial_fit(shuffled))
    return seconds, LDAVariational.from_sklearn(model, train.vocabulary)


def main() -> None:
    parser = parser_for(__doc__, ["ap", "nyt", "imdb", "dblp", "sotu"], [10, 20, 50, 100])
    parser.add_argument(
        "--peers", nargs="+", default=["tomotopy", "sklearn"], choices=["tomotopy", "sklearn"]
    )
    arguments = parser.parse_args()
    use_threads(1)
    for name in arguments.peers:
        peer, svi = (gibbs, None) if name == "tomotopy" else (online, ONE_PASS)
        print_header(
            "Corpus", "K", "torchmep (s)", f"{name} (s)", "Times as fast", "Perplexity", name, "Difference"
        )
        for corpus, train, heldout in splits(arguments):
            # After one pass, and on a small corpus, perplexity varies by a percent or more with the seed.
            seeds = range(3 if svi or train.tokens < 500_000 else 1)
            for topics in arguments.topics:
                ours(train.take(slice(50)), topics, 0, svi)  # warms the kernels
                runs = [(ours(train, topics, seed, svi), peer(train, topics, seed)) for seed in seeds]
                scores = [[(seconds, model.perplexity(heldout)) for seconds, model in run] for run in runs]
                (fast, mine), (slow, their) = np.mean(scores, axis=0)
                times = f"{fast:.2f}", f"{slow:.2f}", f"{slow / fast:.1f}"
                print_row(corpus, topics, *times, f"{mine:.0f}", f"{their:.0f}", f"{mine / their - 1:+.1%}")
        print()


if __name__ == "__main__":
    main()
