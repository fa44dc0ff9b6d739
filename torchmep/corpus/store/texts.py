"""Texts to a store: first all their tokens, then from those the counts of the words that count."""

from collections.abc import Iterable

import numpy as np

from torchmep.corpus import limits
from torchmep.corpus.documents import Texts
from torchmep.corpus.options import Options
from torchmep.corpus.store.layout import Arrays, Writer
from torchmep.corpus.text.counting import empty_notes, read_texts
from torchmep.corpus.text.segmentation import Unsegmented
from torchmep.corpus.text.tokens import BREAK, Numbering, Tokens
from torchmep.corpus.text.vocabulary import chosen_words


def write_texts(parts: Iterable[Texts], options: Options, writer: Writer) -> None:
    numbering, unsegmented = Numbering(BREAK), Unsegmented()
    notes: list[str] = []
    size, tokenised = 0, False
    for part in parts:
        tokens, has_tokens, excerpts = read_texts(part.texts)
        ids = part.ids or range(size, size + len(tokens))
        if not has_tokens:
            unsegmented.add(tokens, ids)
        numbers = numbering(tokens.spellings)
        limits.require_shape(0, len(numbering), "the text")
        writer.add_tokens(Tokens(numbers[tokens.numbers], tokens.starts, numbering.seen()))
        writer.add_about(ids, excerpts, part.metadata)
        notes, size, tokenised = notes + part.notes, size + len(tokens), tokenised or has_tokens

    arrays = Arrays(writer.folder)
    tokens = Tokens(arrays["tokens"], arrays["token_starts"], numbering.seen())
    tally, pruning = chosen_words(tokens, tokenised, options)
    notes += pruning + unsegmented.notes()
    empty = 0
    for counts in map(tally, tokens.pieces()):
        writer.add_counts(counts)
        empty += int(np.count_nonzero(np.diff(counts.indptr) == 0))
    writer.finish(tally.vocabulary, True, notes + empty_notes(empty))
