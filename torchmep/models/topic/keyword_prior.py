"""How much a named topic's prior adds to each word.

A little on the keywords decides which topic gets the name. But the fit would fill a rare category's topic with some
larger theme, and let a spare free topic take a common one's words. So the prior also has the words of the
documents with the keywords: the more, the rarer the category.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

_LONE_KEYWORD = 0.05  # its worth in a document, where a pair of different ones is worth 2
_SHARPNESS = 1.5
_UNMARKED = 2  # a category has about this many times the text that its keywords mark
_LEAST_ROOM = 0.2  # of an average topic
# Likewise. A boost makes the topic's other words less likely, and a large one would lose them to a free topic.
_MOST_FOR_KEYWORDS = 0.01
_GUIDE = 0.1  # likewise, where no topic is free: it only leads each chain to the right topics
_FILLED = 0.7  # of the spare room
_BACKGROUND = 0.75  # of the corpus's word frequencies, that are taken out
_MOST_WORDS = 2000


def boosts_of(counts: csr_matrix, keywords: list[int], topics: int, has_rivals: bool) -> NDArray[np.float64]:
    """(words,), in tokens. Without free topics as rivals, the named ones cover everything, so none is held small."""
    occurrences, boosts = np.ravel(counts.sum(axis=0)), np.zeros(counts.shape[1])
    average = occurrences.sum() / topics
    if occurrences[keywords].any():
        hits, lengths = counts[:, keywords], np.ravel(counts.sum(axis=1))
        roots = np.ravel(hits.sqrt().sum(axis=1))
        worth = np.maximum(roots**2 - np.ravel(hits.sum(axis=1)), 0) + _LONE_KEYWORD * roots
        weights = (worth / (lengths + lengths.mean() / 4)) ** _SHARPNESS
        marked = (weights @ lengths) ** 2 / (weights**2 @ lengths)
        excess = counts.T @ weights / (weights @ lengths) - _BACKGROUND * occurrences / lengths.sum()
        words = np.argsort(-excess, kind="stable")[: min(_MOST_WORDS, (excess > 0).sum())]
        room = max(average - _UNMARKED * marked, _LEAST_ROOM * average) if has_rivals else _GUIDE * average
        boosts[words] = _FILLED * room * excess[words] / excess[excess > 0].sum()
    boosts[keywords] += occurrences[keywords] * min(
        1, _MOST_FOR_KEYWORDS * average / max(occurrences[keywords].sum(), 1e-9)
    )
    return boosts
