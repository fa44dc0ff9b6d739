"""The topics that a word belongs to."""

import numpy as np

from torchmep.core.errors import InputError
from torchmep.corpus.text.lookup import entries_for
from torchmep.models.topic.model import TopicModel, require_topic_model
from torchmep.models.topic.topics import Array, Topics


def word_topics(model: TopicModel, word: str) -> Array:
    """The share of a word's uses that each topic accounts for.

    Args:
        model: Any topic model.
        word: A word or a phrase of its vocabulary, in any letter case.

    Example:
        >>> round(float(torchmep.word_topics(model, model.vocabulary[0]).sum()), 3)
        1.0
    """
    require_topic_model(model)
    if not isinstance(word, str) or (entry := entries_for([word], model.vocabulary)[0]) is None:
        raise InputError(f"the model does not know the word {word!r}; take one from model.vocabulary")
    return shares_of_words(model.as_topics(), [model.vocabulary.index(entry)])[:, 0].astype(float)


def shares_of_words(topics: Topics, columns: list[int]) -> Array:
    """(topics, columns)"""
    counts = topics.counts.numpy()[:, columns]
    return counts / np.maximum(counts.sum(0), 1e-30)
