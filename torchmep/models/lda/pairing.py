"""Put two LDA fits, perhaps from different tools, on one objective."""

import math
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from torchmep.corpus import Corpus
from torchmep.errors import InputError
from torchmep.models.lda.documents import require_corpus
from torchmep.models.protocol import Pairing

if TYPE_CHECKING:
    from torchmep.models.lda.model import LDAVariational

LDA = TypeVar("LDA", bound="LDAVariational")
FEWEST_DOCUMENTS = 200


def on_shared_words(first: LDA, second: LDA) -> tuple[LDA, LDA]:
    """Both models over the words that both know: by spelling, or by column where one has no spellings."""
    if first.named and second.named:
        known = set(second.vocabulary)
        words = [word for word in first.vocabulary if word in known]
    else:
        same_size = len(first.vocabulary) == len(second.vocabulary)
        words = (first if first.named else second).vocabulary if same_size else []
    if not words:
        raise InputError("the two models share no words; give both a vocabulary, spelled the same way")
    return first.restricted_to(words), second.restricted_to(words)


def pair(first: LDA, second: LDA, corpus: Corpus, most_bytes: float, seed: int) -> Pairing[LDA]:
    """Copies over the words that both know, under one pair of priors, with γ for the same documents."""
    first.require_same_topics(second)
    require_corpus(corpus)
    notes = [
        f"End {name}: {note}" for name, end in zip("AB", (first, second), strict=True) for note in end.notes
    ]
    ends = [end.copy().to(first.lam) for end in on_shared_words(first, second)]
    data = ends[0].matched(corpus)
    if not data.tokens:
        raise InputError("the corpus has no token that both models know; give the corpus they were fitted to")
    known = min(1.0, data.tokens / corpus.tokens)
    if known < 1 or (first.named and second.named and first.vocabulary != second.vocabulary):
        notes.append(f"Words were matched by spelling: both models know {known:.1%} of the tokens.")

    priors = [(end.alpha, end.eta) for end in ends]
    alpha, eta = map(float, np.mean(priors, axis=0))
    if not np.allclose(priors[0], priors[1], rtol=1e-5, atol=0):
        notes.append(
            f"The ends' priors differ, so both are put under their means: α = {alpha:.4g}, η = {eta:.4g}."
        )
    for end in ends:
        end.alpha, end.eta = alpha, eta

    room = max(
        math.floor(most_bytes / (first.topics * first.lam.element_size())) - len(data.vocabulary),
        FEWEST_DOCUMENTS,
    )
    sampled = room < len(data)
    if sampled:
        notes.append(
            f"The string ran on a sample of {room:,} of the {len(data):,} documents, to fit string.memory."
        )
        data = data.take(np.sort(np.random.default_rng(seed).choice(len(data), room, replace=False)))
    a, b = (end if end.fingerprint == data.fingerprint else end.for_corpus(data) for end in ends)
    details = {"string_documents": len(data), "known_token_share": known}
    return Pairing(a, b, data, sampled, tuple(notes), details)
