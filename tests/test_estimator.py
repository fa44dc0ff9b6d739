import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import torchmep


@parametrize_with_checks([torchmep.LDA()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_grid_search_prefers_enough_topics(corpus):
    words = np.array(corpus.vocabulary)
    texts = [" ".join(words[np.repeat(row.indices, row.data)]) for row in corpus.counts]
    pipeline = make_pipeline(CountVectorizer(), torchmep.LDA(random_state=0))
    search = GridSearchCV(pipeline, {"lda__n_components": [2, 7, 3]}, cv=2).fit(texts)
    assert search.best_params_ == {"lda__n_components": 7}
    assert search.transform(texts).shape == (300, 7)


@pytest.mark.parametrize("method", ["collapsed", "online", "batch"])
def test_each_method_learns_from_fractional_weights(corpus, method):
    weights = TfidfTransformer(norm=None).fit_transform(corpus.counts)
    scores = [
        torchmep.LDA(k, learning_method=method, random_state=0).fit(weights).score(weights) for k in (1, 8)
    ]
    assert scores[1] > scores[0] + 0.5


@pytest.mark.parametrize("settings", [{}, {"total_samples": 3000}, {"batch_size": 20}])
def test_chunks_add_up_to_a_fit(settings):
    counts = torchmep.synthetic(3300).counts
    estimator, scores = torchmep.LDA(8, random_state=0, **settings), []
    for start in range(0, 3000, 100):
        scores.append(estimator.partial_fit(counts[start : start + 100]).perplexity(counts[3000:]))
    whole = torchmep.LDA(8, random_state=0, **settings).fit(counts[:3000])
    assert scores[-1] < min(scores[0], 1.05 * whole.perplexity(counts[3000:]))
    assert estimator.components_.sum() == pytest.approx(whole.components_.sum(), rel=0.05)
