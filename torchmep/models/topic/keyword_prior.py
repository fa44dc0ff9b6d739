"""How much a named topic's prior adds to each word.

A keyword counts twice. That is enough for a large category. A topic with a rare one has room to spare, and the fit
would fill it with some larger theme. So that room is taken up by the words of the documents that have its keywords.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

_LONE_KEYWORD = 0.05  # its worth in a document, where a pair of different ones is worth 2
_SHARPNESS = 1.5
_UNMARKED = 2  # a category has about this many times the text that its keywords mark
_FILLED = 0.7  # of the spare room
_BACKGROUND = 0.75  # of the corpus's word frequencies, that are taken out
_MOST_WORDS = 2000


def boosts_of(counts: csr_matrix, keywords: list[int], topics: int, has_rivals: bool) -> NDArray[np.float64]:
    """(words,), in tokens. Without free topics as rivals, the named ones cover everything, so none is held small."""
    occurrences, boosts = np.ravel(counts.sum(axis=0)), np.zeros(counts.shape[1])
    if has_rivals and occurrences[keywords].any():
        hits, lengths = counts[:, keywords], np.ravel(counts.sum(axis=1))
        roots = np.ravel(hits.sqrt().sum(axis=1))
        worth = np.maximum(roots**2 - np.ravel(hits.sum(axis=1)), 0) + _LONE_KEYWORD * roots
        weights = (worth / (lengths + lengths.mean() / 4)) ** _SHARPNESS
        marked = (weights @ lengths) ** 2 / (weights**2 @ lengths)
        excess = counts.T @ weights / (weights @ lengths) - _BACKGROUND * occurrences / lengths.sum()
        words = np.argsort(-excess, kind="stable")[: min(_MOST_WORDS, (excess > 0).sum())]
        room = max(lengths.sum() / topics - _UNMARKED * marked, 0)
        boosts[words] = _FILLED * room * excess[words] / excess[excess > 0].sum()
    boosts[keywords] += occurrences[keywords]
    return boosts
