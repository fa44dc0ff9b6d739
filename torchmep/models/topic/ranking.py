"""Scores by which a topic's words are ranked. Each takes (topics, words) counts, and a weight on frequency."""

from collections.abc import Callable

import torch
from torch import Tensor

from torchmep.core.checks import require_between, require_choice

_SHRINKAGE = 5  # tokens, spread over all topics: a word that occurs once is not exclusive for that


def frex(counts: Tensor, weight: float = 0.5) -> Tensor:
    """The harmonic mean of a word's quantiles by frequency and by exclusivity (Bischof and Airoldi 2012)."""
    probabilities, occurrences = _probabilities(counts), counts.sum(0)
    exclusivity = probabilities / probabilities.sum(0).clamp(min=1e-30)
    exclusivity = (occurrences * exclusivity + _SHRINKAGE / len(counts)) / (occurrences + _SHRINKAGE)
    return 1 / (weight / _quantiles(probabilities) + (1 - weight) / _quantiles(exclusivity))


def relevance(counts: Tensor, weight: float = 0.6) -> Tensor:
    """log p(word | topic) − (1 − weight) log p(word) (Sievert and Shirley 2014)."""
    overall = _probabilities(counts.sum(0)).clamp(min=1e-30)
    return _probabilities(counts).log() - (1 - weight) * overall.log()


RANKINGS: dict[str, Callable[..., Tensor]] = {
    "frequency": lambda counts, weight=1: counts,
    "frex": frex,
    "relevance": relevance,
}


def word_scores(counts: Tensor, by: str, weight: float | None) -> Tensor:
    require_choice("by", by, RANKINGS)
    if weight is None:
        return RANKINGS[by](counts)
    require_between("weight", weight, 0, 1)
    return RANKINGS[by](counts, weight)


def _probabilities(counts: Tensor) -> Tensor:
    return counts / counts.sum(-1, keepdim=True).clamp(min=1e-30)


def _quantiles(rows: Tensor) -> Tensor:
    return torch.searchsorted(rows.sort().values, rows.contiguous(), right=True) / rows.shape[1]
