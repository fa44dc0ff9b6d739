"""`transform` and `elbo` beside scikit-learn, and `coherence` beside gensim, with equal topics on one thread.

scikit-learn's `score` infers γ first, so ours is timed with `for_corpus`. The results must agree.
"""

from functools import partial

import numpy as np
from common import ALPHA, ETA, parser_for, print_header, print_row, splits, timed, use_threads
from gensim.corpora import Dictionary
from gensim.models import CoherenceModel
from scipy.special import digamma
from sklearn.decomposition import LatentDirichletAllocation

import torchmep
from torchmep import Corpus, LDAVariational


def in_sklearn(model: LDAVariational, corpus: Corpus) -> LatentDirichletAllocation:
    peer = LatentDirichletAllocation(model.topics, doc_topic_prior=ALPHA, topic_word_prior=ETA)
    peer.partial_fit(corpus.counts[:2].astype(np.float64))
    lam = peer.components_ = model.lam.detach().double().numpy()
    peer.exp_dirichlet_component_ = np.exp(digamma(lam) - digamma(lam.sum(1, keepdims=True)))
    return peer


def compare(model: LDAVariational, corpus: Corpus) -> list[str]:
    peer, counts = in_sklearn(model, corpus), corpus.counts.astype(np.float64)
    texts = [[corpus.vocabulary[word] for word in row.indices] for row in corpus.counts]
    npmi = partial(
        CoherenceModel,
        **{"topics": model.top_words(10), "texts": texts, "dictionary": Dictionary(texts)},
        **{"coherence": "c_npmi", "window_size": max(map(len, texts)), "processes": 1},
    )
    cells = []
    for ours, theirs, tolerance in (
        (partial(model.transform, corpus), partial(peer.transform, counts), 0.01),
        (lambda: model.for_corpus(corpus).elbo(corpus).item(), partial(peer.score, counts), 1e-3),
        # Not compared: gensim smooths pairs that never meet, which score −1 here.
        (partial(torchmep.coherence, model, corpus), lambda: npmi().get_coherence_per_topic(), np.inf),
    ):
        ours()  # warms the kernels
        (fast, mine), (slow, their) = timed(ours, budget=0.5), timed(theirs, budget=0.5)
        if np.abs(np.subtract(mine, their)).mean() > tolerance * np.abs(their).mean():
            raise RuntimeError("the two results differ")
        cells += [f"{fast * 1e3:.3g}" if fast < 0.1 else f"{fast * 1e3:.0f}", f"{slow / fast:.1f}"]
    return cells


def main() -> None:
    arguments = parser_for(__doc__, ["ap", "nyt", "imdb", "dblp"], [10, 20, 100]).parse_args()
    use_threads(1)
    print_header("Corpus", "K", "`transform` (ms)", "×", "`elbo` (ms)", "×", "`coherence` (ms)", "×")
    for name, train, _ in splits(arguments):
        train = train.sample(20_000)
        for topics in arguments.topics:
            print_row(name, topics, *compare(torchmep.fit(train, topics, alpha=ALPHA, eta=ETA), train))


if __name__ == "__main__":
    main()
