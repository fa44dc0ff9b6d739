"""Named topics against known labels, beside tomotopy's set_word_prior. The keywords are model-written.

python experiments/benchmarks/keywords.py --data DIR
"""

import numpy as np
import tomotopy
from common import ALPHA, ETA, FILES, parser_for, print_header, print_row
from scipy import sparse

import torchmep
from torchmep import Corpus

LABELS = "business", "entertainment", "politics", "sport", "tech"
WORD_SETS = [
    "market company economy shares bank|film music award star album|government election labour minister party|"
    "match game win cup players|technology software computer mobile internet",
    "profit shares firm growth sales|film actor singer band oscar|blair tory labour election mps|"
    "football rugby coach champion injury|users digital software phone online",
    "business bank oil dollar trade|movie music tv show comedy|politics vote minister law parliament|"
    "sport team tennis olympic league|tech web games computer broadband",
]
KEYWORDS = [dict(zip(LABELS, map(str.split, words.split("|")), strict=True)) for words in WORD_SETS]
RARE = 0.02
PEER_WEIGHTS = 1, 100, 1000  # the best is taken in each cell


def peer_proportions(corpus: Corpus, topics: int, words: list[str], weight: float, seed: int) -> np.ndarray:
    peer = tomotopy.LDAModel(k=topics, alpha=ALPHA, eta=ETA, seed=seed)
    for row in corpus.counts:
        peer.add_doc([corpus.vocabulary[word] for word in np.repeat(row.indices, row.data.astype(int))])
    for word in words:
        peer.set_word_prior(word, [weight] + [0.001] * (topics - 1))
    peer.train(200, workers=1)
    return np.array([document.get_topic_dist() for document in peer.docs])


def thinned(corpus: Corpus, is_own: np.ndarray) -> tuple[Corpus, np.ndarray]:
    """Only so many of a category's documents that it has 2% of the text."""
    lengths, own = (
        np.ravel(corpus.counts.sum(axis=1)),
        np.random.default_rng(0).permutation(np.flatnonzero(is_own)),
    )
    own = own[: lengths[own].cumsum().searchsorted(lengths[~is_own].sum() * RARE / (1 - RARE)) + 1]
    rows = np.union1d(own, np.flatnonzero(~is_own))
    return corpus.take(rows), is_own[rows]


def planted(length: int, documents: int) -> tuple[Corpus, np.ndarray, list[str]]:
    """Twelve common topics and a rare one, whose keywords are five of its fifteen most telling words."""
    random, shares = np.random.default_rng(length), np.array([RARE, *[(1 - RARE) / 12] * 12])
    topics = 0.7 * random.dirichlet([0.05] * 1500, 13) + 0.3 * random.dirichlet([0.3] * 1500)
    proportions = random.dirichlet(0.6 * shares, documents)
    counts, words = random.multinomial(length, proportions @ topics), [f"w{word}" for word in range(1500)]
    keywords = [words[word] for word in np.argsort(-(topics[0] ** 2) / (shares @ topics))[:15:3]]
    return Corpus.from_counts(sparse.csr_matrix(counts), words), proportions.argmax(1) == 0, keywords


def f1(proportions: np.ndarray, truth: np.ndarray) -> float:
    found = proportions.argmax(1) == 0
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def main() -> None:
    bbc = Corpus.read(parser_for(__doc__).parse_args().data / FILES["bbc"])
    labels = np.array([LABELS.index(folder) for folder in bbc.metadata["folder"]])
    print_header("Keywords", "Agreement: worst of ten seeds", "best")
    for number, keywords in enumerate(KEYWORDS, 1):
        fits = (torchmep.fit(bbc, 5, keywords=keywords, seed=seed) for seed in range(10))
        scores = [(fit.transform(bbc).argmax(1) == labels).mean() for fit in fits]
        print_row(f"set {number}", f"{min(scores):.1%}", f"{max(scores):.1%}")

    cases = {
        f"BBC, {name}": (*thinned(bbc, labels == at), KEYWORDS[0][name]) for at, name in enumerate(LABELS)
    }
    cases |= {"planted, 80 tokens": planted(80, 2000), "planted, 8 tokens": planted(8, 10_000)}
    print_header("Category at 2%", "K", "F1: torchmep", "tomotopy", "Name earned")
    for name, (corpus, truth, words) in cases.items():
        fit = torchmep.fit(corpus, topics := 10, keywords={"rare": words})
        theirs = max(f1(peer_proportions(corpus, topics, words, weight, 0), truth) for weight in PEER_WEIGHTS)
        print_row(
            name, topics, f"{f1(fit.transform(corpus), truth):.2f}", f"{theirs:.2f}", fit.names[0] == "rare"
        )


if __name__ == "__main__":
    main()
