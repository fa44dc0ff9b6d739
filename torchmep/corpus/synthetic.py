"""Documents drawn from LDA itself, so that the true topics are known."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from torchmep.config import MAX_TOPICS, require_seed, require_whole
from torchmep.corpus.corpus import Corpus
from torchmep.corpus.limits import MAX_DOCUMENTS, MAX_LINE_LENGTH, MAX_WORDS
from torchmep.limits import require_memory

TOPIC_CONCENTRATION = 0.05
PROPORTION_CONCENTRATION = 0.1


def synthetic(
    documents: int = 300, words: int = 500, true_topics: int = 6, length: int = 80, seed: int = 0
) -> Corpus:
    """Draw `documents` of `length` tokens each. The corpus keeps its `true_topics`, (topics, words)."""
    require_whole("data.documents", documents, 1, MAX_DOCUMENTS)
    require_whole("data.words", words, 1, MAX_WORDS)
    require_whole("data.true_topics", true_topics, 1, MAX_TOPICS)
    require_whole("data.length", length, 1, MAX_LINE_LENGTH)
    require_seed("data.seed", seed)
    require_memory(
        48.0 * documents * length + (16.0 * true_topics + 100) * (documents + words),
        f"generating {documents:,} documents of {length:,} tokens from {true_topics:,} topics",
        "lower data.documents, data.length or data.words",
    )
    random = np.random.default_rng(seed)
    topics = random.dirichlet(np.full(words, TOPIC_CONCENTRATION), true_topics)
    proportions = random.dirichlet(np.full(true_topics, PROPORTION_CONCENTRATION), documents)
    tokens_by_topic = random.multinomial(length, proportions).T
    rows = np.concatenate([np.repeat(np.arange(documents), tokens) for tokens in tokens_by_topic])
    columns = np.concatenate(
        [
            random.choice(words, tokens.sum(), p=topic)
            for topic, tokens in zip(topics, tokens_by_topic, strict=True)
        ]
    )
    counts = sparse.csr_matrix((np.ones(len(rows), np.int32), (rows, columns)), shape=(documents, words))
    corpus = Corpus.from_counts(counts, [f"w{word}" for word in range(words)])
    return replace(corpus, true_topics=topics)
