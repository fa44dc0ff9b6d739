"""How often the stability rule errs, and its speed beside gensim's `EnsembleLda`.

`errors` needs no data. `speed` fits ten models of the first corpus. `survey` times the whole survey command
beside the connect command, on the State of the Union.
"""

import subprocess
import sys
import tempfile
from functools import partial
from itertools import product

import numpy as np
from common import ALPHA, ETA, parser_for, print_header, print_row, splits, timed

import torchmep

SIZES = (30, 1000, 100), (100, 50, 20), (300, 500, 80), (2000, 500, 10)  # documents, words, length
SEEDS = range(5)


def statuses(corpus: torchmep.Corpus, topics: int) -> tuple[torchmep.LDAVariational, np.ndarray]:
    result = torchmep.survey(corpus, topics, paths=False)
    return result.recommended, np.array([row.status == "stable" for row in result.stability])


def errors() -> None:
    print_header("Documents", "Words", "Length", "Planted topics called stable", "Noise topics called stable")
    for documents, words, length in SIZES:
        planted, noise = [], []
        for seed, topics in product(SEEDS, (6, 10)):
            corpus = torchmep.synthetic(documents, words, 6, length, seed)
            model, is_stable = statuses(corpus, topics)
            overlaps = np.sqrt(corpus.true_topics) @ np.sqrt(model.word_probabilities()).T
            planted += is_stable[overlaps.argmax(1)].tolist()
        for seed, topics in product(SEEDS, (2, 5, 20)):
            zipf = 1 / np.arange(1, words + 1)
            counts = np.random.default_rng(seed).multinomial(length, zipf / zipf.sum(), documents)
            noise += statuses(torchmep.Corpus.from_counts(counts), topics)[1].tolist()
        print_row(documents, words, length, *(f"{sum(calls)} of {len(calls)}" for calls in (planted, noise)))


def speed(train: torchmep.Corpus, topics: int) -> None:
    from gensim import matutils, models

    documents = list(matutils.Sparse2Corpus(train.counts, documents_columns=False))
    survey = partial(torchmep.survey, topics=topics, alpha=ALPHA, eta=ETA, runs=10, paths=False)
    survey(train.take(slice(50)))  # warms the kernels
    ours, _ = timed(partial(survey, train))
    settings = {
        "num_topics": topics,
        "passes": 10,
        "num_models": 10,
        "alpha": ALPHA,
        "eta": ETA,
        "random_state": 0,
    }
    workers = {"topic_model_class": "lda", "ensemble_workers": 2, "distance_workers": 2}
    theirs, _ = timed(
        lambda: models.EnsembleLda(
            corpus=documents, id2word=dict(enumerate(train.vocabulary)), **settings, **workers
        )
    )
    print_header("torchmep (s)", "EnsembleLda (s)", "Times as fast")
    print_row(f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}")


def whole_survey(topics: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        commands = (
            [sys.executable, "-m", "torchmep", name, "data=sotu", f"model.topics={topics}"]
            for name in ("connect", "survey")
        )
        connect, survey = (
            timed(partial(subprocess.run, command, cwd=folder, check=True, capture_output=True))[0]
            for command in commands
        )
    print_header("connect (s)", "survey (s)", "Ratio")
    print_row(f"{connect:.0f}", f"{survey:.0f}", f"{survey / connect:.1f}")


def main() -> None:
    parser = parser_for(__doc__, ["ap"], [20])
    parser.add_argument("part", choices=["errors", "speed", "survey"])
    arguments = parser.parse_args()
    if arguments.part == "errors":
        errors()
    elif arguments.part == "speed":
        speed(next(splits(arguments))[1], arguments.topics[0])
    else:
        whole_survey(arguments.topics[0])


if __name__ == "__main__":
    main()
