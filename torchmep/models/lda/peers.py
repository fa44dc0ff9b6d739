"""The topics of other tools' live models. None of those tools is imported."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from torchmep.errors import InputError


class ForeignTopics(NamedTuple):
    lam: Any  # (topics, words), under `eta`
    alpha: float
    eta: float
    vocabulary: list[str] | None
    notes: tuple[str, ...]


def from_counts(
    counts: Any, alpha: Any, eta: Any, vocabulary: list[str] | None, source: str
) -> ForeignTopics:
    """Expected counts under the means of priors that may be asymmetric. `alpha` is per topic, never a sum."""
    means = float(np.mean(alpha, dtype=np.float64)), float(np.mean(eta, dtype=np.float64))
    notes = tuple(
        f"{source}'s {name} is asymmetric ({np.min(prior):.3g} to {np.max(prior):.3g}); "
        f"its mean, {name} = {mean:.4g}, is used for every {what}."
        for name, prior, mean, what in zip("αη", (alpha, eta), means, ("topic", "word"), strict=True)
        if np.ptp(prior) > 1e-6 * mean
    )
    return ForeignTopics(np.maximum(np.asarray(counts, np.float64), 0) + means[1], *means, vocabulary, notes)


def _require(model: Any, attribute: str, description: str) -> None:
    if not hasattr(model, attribute):
        raise InputError(f"expected {description}, not this {type(model).__name__}")


def sklearn_topics(model: Any, vocabulary: Any) -> ForeignTopics:
    if hasattr(model, "steps"):
        *earlier, (_, model) = model.steps
        if vocabulary is None and earlier:
            vocabulary = earlier[0][1].get_feature_names_out()
            for _, step in earlier[1:]:
                vocabulary = step.get_feature_names_out(vocabulary)
    _require(model, "topic_word_prior_", "a fitted LatentDirichletAllocation, or a Pipeline that ends in one")
    if hasattr(vocabulary, "get_feature_names_out"):
        vocabulary = vocabulary.get_feature_names_out()
    elif isinstance(vocabulary, Mapping):  # a vectorizer's `vocabulary_`, whose order is not the columns'
        vocabulary = sorted(vocabulary, key=vocabulary.__getitem__)
    elif vocabulary is None:
        vocabulary = getattr(model, "feature_names_in_", None)
    words, eta = None if vocabulary is None else list(vocabulary), model.topic_word_prior_
    return from_counts(model.components_ - eta, model.doc_topic_prior_, eta, words, "scikit-learn")


def gensim_topics(model: Any) -> ForeignTopics:
    _require(model, "expElogbeta", "a gensim LdaModel or LdaMulticore")
    if model.state is None:
        raise InputError(
            "this gensim model was loaded without its .state file; put that beside it and load it again"
        )
    counts, words = model.state.sstats, None
    if type(model.id2word).__name__ != "FakeDict":
        ids = sorted(model.id2word.keys())
        counts, words = counts[:, ids], [model.id2word[word] for word in ids]
    return from_counts(counts, model.alpha, model.eta, words, "gensim")


def tomotopy_topics(model: Any) -> ForeignTopics:
    _require(model, "used_vocabs", "a trained tomotopy LDAModel")
    if not model.global_step:  # asking an untrained model for its topics can crash the process
        raise InputError("this tomotopy model is not trained; call its train() first")
    smoothed = np.array([model.get_topic_word_dist(topic, normalize=False) for topic in range(model.k)])
    return from_counts(smoothed - model.eta, model.alpha, model.eta, list(model.used_vocabs), "tomotopy")
