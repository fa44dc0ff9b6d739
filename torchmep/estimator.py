"""LDA as a scikit-learn estimator."""

import math
from numbers import Integral
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

try:
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils.validation import (
        check_is_fitted,
        check_non_negative,
        check_random_state,
        validate_data,
    )
except ImportError as error:
    raise ImportError("torchmep.LDA needs scikit-learn: pip install scikit-learn") from error

from torchmep.api import fit
from torchmep.config import ModelConfig, SVIConfig, require_choice
from torchmep.corpus import Corpus
from torchmep.kernels.threads import using_threads
from torchmep.reports.progress import ProgressBars
from torchmep.trainers.svi import Schedule


class LDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Stands in for `sklearn.decomposition.LatentDirichletAllocation`, under its parameter names.

    It differs in three ways. `learning_method` is "collapsed" by default; "online" and "batch" start at
    random, as there. The priors default to 0.1. And `score` and `perplexity` use document completion, so
    they do not depend on the size of the test set. `model_` is the fitted `LDAVariational`.
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        doc_topic_prior: float | None = None,
        topic_word_prior: float | None = None,
        learning_method: str = "collapsed",
        learning_decay: float = SVIConfig.forgetting,
        learning_offset: float | None = None,
        max_iter: int | None = None,
        batch_size: int | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.learning_method = learning_method
        self.learning_decay = learning_decay
        self.learning_offset = learning_offset
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` is documents × words: counts, or any other weights that are not negative."""
        require_choice("learning_method", self.learning_method, ("collapsed", "online", "batch"))
        corpus, is_batch = self._corpus(X, reset=True), self.learning_method == "batch"
        svi = SVIConfig(
            start="collapsed" if self.learning_method == "collapsed" else "random",
            passes=self.max_iter,
            batch_size=len(corpus) if is_batch else self.batch_size,
            delay=self.learning_offset,
            forgetting=0.0 if is_batch else self.learning_decay,
        )
        seed = self.random_state
        with using_threads(self._threads()):
            self.model_ = fit(
                corpus,
                self.n_components,
                alpha=ModelConfig.alpha if self.doc_topic_prior is None else self.doc_topic_prior,
                eta=ModelConfig.eta if self.topic_word_prior is None else self.topic_word_prior,
                seed=int(seed) if isinstance(seed, Integral) else check_random_state(seed).randint(2**31),
                svi=svi,
                callbacks=[ProgressBars()] if self.verbose else [],
            )
        self.components_ = self.model_.lam.detach().double().numpy()
        self.doc_topic_prior_, self.topic_word_prior_ = self.model_.alpha, self.model_.eta
        self.n_iter_ = Schedule.of(svi, len(corpus)).passes
        return self

    def transform(self, X: Any) -> NDArray[np.float64]:
        """Each document's topic proportions."""
        corpus = self._corpus(X, reset=False)
        with using_threads(self._threads()):
            return self.model_.transform(corpus)

    def perplexity(self, X: Any) -> float:
        corpus = self._corpus(X, reset=False)
        with using_threads(self._threads()):
            return self.model_.perplexity(corpus)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log probability of the scored tokens. Higher is better."""
        return -math.log(self.perplexity(X))

    def _corpus(self, X: Any, reset: bool) -> Corpus:
        if not reset:
            check_is_fitted(self)
        counts = validate_data(self, X, accept_sparse="csr", reset=reset)
        check_non_negative(counts, "torchmep.LDA")
        return Corpus.from_counts(counts, getattr(self, "feature_names_in_", None))

    def _threads(self) -> int | None:
        return min(self.n_jobs, torch.get_num_threads()) if self.n_jobs and self.n_jobs > 0 else None

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags
