"""Scores on documents that a model has not seen."""

from typing import Any, cast

from torchmep.corpus import Corpus
from torchmep.models.lda.completion import can_complete
from torchmep.models.lda.model import LDAVariational
from torchmep.paths.connection import Connection

_TOKENS = 2_000_000  # of a store


def scorable(model: LDAVariational, heldout: Corpus | None) -> Corpus | None:
    """The documents to score, in memory. None where none of them has two tokens to split."""
    matched = None if heldout is None else model.matched(heldout.resident(_TOKENS))
    return matched if matched is not None and can_complete(matched.counts) else None


def heldout_perplexity(model: LDAVariational | None, heldout: Corpus | None) -> float | None:
    documents = None if model is None else scorable(model, heldout)
    return model.perplexity(documents) if model and documents is not None else None


def path_perplexities(link: Connection, heldout: Corpus | None) -> dict[str, Any]:
    """A path that is flat only on the string's own documents would score worse at its lowest point."""
    lowest = link.path.at(float(link.profile.position[link.profile.elbo.argmin()]))
    points = cast(list[LDAVariational], [link.path.models[0], link.path.models[-1], lowest, link.better])
    documents = scorable(points[0], heldout)
    *ends, at_lowest, better = points[0].each(lambda model: heldout_perplexity(model, documents), points)
    return {"end_perplexities": ends, "lowest_perplexity": at_lowest, "better_perplexity": better}
