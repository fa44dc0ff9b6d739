"""Whether a corpus supports the names that keywords gave."""

from typing import Any

from torchmep.corpus import Corpus


def weigh_keywords(model: Any, corpus: Corpus) -> None:
    """Name the fit's topics, in place."""
    model.given_names = tuple(topic.name if topic else "" for topic in model.keywords.topics)
