"""Put fits of one family, perhaps from different tools, on one objective. They are `TopicModel`s, which use this."""

from collections.abc import Sequence
from typing import Any

from torchmep.core.errors import InputError
from torchmep.corpus import Corpus
from torchmep.models.protocol import Pairing
from torchmep.models.topic.corpora import require_corpus
from torchmep.models.topic.topics import shared_words


def on_one_objective(models: Sequence[Any], corpus: Corpus) -> tuple[list[Any], Corpus, list[str]]:
    """As `on_shared_words`, and under the same priors."""
    copies, data, notes = on_shared_words(models, corpus)
    return copies, data, notes + copies[0].share_priors(copies)


def on_shared_words(models: Sequence[Any], corpus: Corpus) -> tuple[list[Any], Corpus, list[str]]:
    """Copies over the words that all know; the corpus over those words; notes."""
    require_corpus(corpus)
    for model in models:
        models[0].require_same_topics(model)
    notes, words = list(dict.fromkeys(note for model in models for note in model.notes)), shared_words(models)
    copies = [model.restricted_to(words).copy().to(next(models[0].point())) for model in models]
    data = copies[0].matched(corpus)
    if not data.tokens:
        raise InputError("the corpus has no token that the models know; give the corpus they were fitted to")
    if data.tokens < corpus.tokens or any(model.named and model.vocabulary != words for model in models):
        everyone = "both" if len(models) == 2 else "all"
        share = min(1.0, data.tokens / corpus.tokens)
        notes.append(f"Words were matched by spelling: {everyone} models know {share:.1%} of the tokens.")
    for model in copies:
        model.notes, model.backend = (), models[0].backend
    return copies, data, notes


def pair(first: Any, second: Any, corpus: Corpus) -> Pairing[Any]:
    """Both on one objective, and on all the documents."""
    ends, data, notes = on_one_objective([first, second], corpus)
    ready = ends[0].on(data)
    return Pairing(
        first=ready,
        second=ready.copy() if second is first else ends[1].on(data),
        data=data,
        scope=f"all {len(data):,} documents given",
        notes=tuple(notes),
        details={"string_documents": len(data), "known_token_share": min(1.0, data.tokens / corpus.tokens)},
    )
