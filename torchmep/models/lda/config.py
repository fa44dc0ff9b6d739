"""LDA's settings."""

from dataclasses import dataclass

from torchmep.models.topic.config import KeywordConfig


@dataclass
class LDAConfig(KeywordConfig):
    """α and η are the concentrations of Dirichlet priors: each for one topic or word, never a sum."""

    name: str = "lda"
