"""From texts to the counts, excerpts and notes of a corpus."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from torchmep.core.errors import InputError
from torchmep.corpus.documents import Texts, quoted
from torchmep.corpus.options import Options
from torchmep.corpus.text.markup import without_markup
from torchmep.corpus.text.segmentation import Unsegmented
from torchmep.corpus.text.tally import TokensInMemory
from torchmep.corpus.text.tokens import Tokens
from torchmep.corpus.text.vocabulary import chosen_words
from torchmep.corpus.text.words import tokens_of

EXCERPT_TOKENS = 3000


def documents_in_memory(texts: Any, ids: Iterable[Any] | None) -> Texts:
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise InputError("texts must be a list of documents: put one text in a list, or use Corpus.read")
    if hasattr(texts, "columns"):  # looping over a DataFrame would give the names of its columns
        raise InputError("texts is a whole table; give its text column, and the rest as metadata")
    if isinstance(texts, Mapping):
        return Texts(texts.values(), list(texts if ids is None else ids))
    return Texts(texts, None if ids is None else list(ids))


def _excerpt(text: Any, original: Any) -> str:
    if not isinstance(text, str):
        return " ".join(text[:EXCERPT_TOKENS]) if isinstance(text, (list, tuple)) else ""
    return text if text is original else " ".join(text.split())  # markup leaves gaps


def empty_notes(empty: int) -> list[str]:
    return [f"Documents with no counted word: {empty:,}. They keep their rows."] if empty else []


class CountedTexts(NamedTuple):
    counts: sparse.csr_matrix
    vocabulary: list[str]
    unpruned: TokensInMemory
    excerpts: list[str]
    notes: list[str]


def read_texts(given: Iterable[Any]) -> tuple[Tokens, bool, list[str]]:
    """The tokens, whether they came as such, and the excerpts."""
    originals = list(given)
    texts = without_markup(originals)
    tokens, tokenised = tokens_of(texts)
    return tokens, tokenised, list(map(_excerpt, texts, originals))


def counted(documents: Texts, options: Options) -> CountedTexts:
    (tokens, tokenised, excerpts), unsegmented = read_texts(documents.texts), Unsegmented()
    if not tokenised:
        ids = documents.ids or ()
        unsegmented.add(tokens, ids if len(ids) == len(tokens) else range(len(tokens)))
    tally, notes = chosen_words(tokens, tokenised, options)
    counts = tally(tokens)
    notes += unsegmented.notes() + empty_notes(int(np.count_nonzero(np.diff(counts.indptr) == 0)))
    for repeated, times in Counter(map(str, documents.ids or ())).most_common(1):
        if times > 1:
            notes.append(f"Some ids repeat, such as {quoted(repeated)}. Each row is a document of its own.")
    return CountedTexts(
        counts=counts,
        vocabulary=tally.vocabulary,
        unpruned=TokensInMemory(tokens),
        excerpts=excerpts,
        notes=notes,
    )
