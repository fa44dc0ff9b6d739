"""Any input to a store. It is built in a hidden folder, and takes its name only when it is whole."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from torchmep.config import DataConfig
from torchmep.core.errors import InputError
from torchmep.corpus.corpus import Corpus, with_words
from torchmep.corpus.documents import Texts
from torchmep.corpus.files import File, locate
from torchmep.corpus.options import FilePath, Options
from torchmep.corpus.readers.registry import read_parts
from torchmep.corpus.readers.source import Source
from torchmep.corpus.reading import corpus_of_counts
from torchmep.corpus.sources import corpus_blocks, options_of
from torchmep.corpus.store.corpus import Store
from torchmep.corpus.store.drafts import drafted
from torchmep.corpus.store.layout import Writer, is_store
from torchmep.corpus.store.texts import write_texts
from torchmep.corpus.text.tally import TokensInMemory


def prepare(
    source: FilePath | Corpus | DataConfig,
    out: FilePath,
    *,
    on_progress: Callable[[int], None] = lambda documents: None,
    vocabulary: FilePath | Iterable[str] | None = None,
    **options: Any,
) -> Store:
    """Stream a corpus into a new store on disk, which then opens at once and fits in little memory.

    Args:
        source: A file or folder, or a `Corpus`.
        out: A folder that is new or empty.
        on_progress: Gets the number of documents read so far.
        vocabulary: As in `Corpus.read`.
        options: The others of `Corpus.read`.

    Example:
        >>> len(torchmep.prepare(corpus, "store")) == len(corpus)
        True
    """
    reading = with_words(Options(**options), vocabulary)
    if isinstance(source, Corpus | DataConfig):
        reading.allow_only("a corpus that is already read")
    if isinstance(source, DataConfig) and source.path is not None:
        reading, source = options_of(source), source.path
    origin = source if isinstance(source, Corpus | DataConfig) else locate(source)
    if isinstance(origin, Path) and is_store(origin):
        raise InputError(f"{origin} is a store already; give it as data.path to fit, connect or survey")
    try:
        with drafted(Path(out)) as (folder, scratch):
            writer = Writer(folder)
            if isinstance(origin, Path):
                _write_file(Source(File.of(origin), reading, scratch), writer, on_progress)
            else:
                blocks = origin.blocks() if isinstance(origin, Corpus) else corpus_blocks(origin)
                _write_blocks(blocks, writer, isinstance(origin, Corpus), on_progress)
            if not writer.documents or not Store.open(folder).tokens:
                raise InputError(f"{origin} holds no words to count; check the path and the data settings")
    except OSError as error:
        raise OSError(error.errno, error.strerror, error.filename or str(out)) from error
    return Store.open(Path(out).expanduser())


def _write_file(source: Source, writer: Writer, on_progress: Callable[[int], None]) -> None:
    parts: Iterator[Any] = read_parts(source)
    if (first := next(parts, None)) is None:
        return
    if not isinstance(first, Texts):
        blocks = (corpus_of_counts(part, source.options) for part in chain([first], parts))
        _write_blocks(blocks, writer, first.ids is not None, on_progress, source.account.notes)
        return

    def texts_and_notes() -> Iterator[Texts]:
        done = 0
        part: Any
        for part in chain([first], parts):
            yield part
            on_progress(done := done + len(part.texts))
        yield Texts([], notes=source.account.notes(done))

    write_texts(texts_and_notes(), source.options, writer)


def _write_blocks(
    blocks: Iterable[Corpus],
    writer: Writer,
    keep_ids: bool,
    on_progress: Callable[[int], None],
    notes: Callable[[int], list[str]] = lambda documents: [],
) -> None:
    """Blocks of counts number their own rows from 0, which are no ids."""
    first = next(blocks := iter(blocks), None)
    if first is None or not first.vocabulary:
        return
    keep_ids |= first.excerpts is not None
    for block in chain([first], blocks):
        metadata = block.metadata.astype(object).where(block.metadata.notna(), None).rename(columns=str)
        if keep_ids or len(metadata.columns):
            ids = block.ids if keep_ids else range(writer.documents, writer.documents + len(block))
            writer.add_about(ids, block.excerpts, metadata.to_dict("list"))
        writer.add_counts(block.counts)
        if isinstance(block._unpruned, TokensInMemory):
            writer.add_tokens(block._unpruned.tokens)
        on_progress(writer.documents)
    writer.finish(first.vocabulary, first.named, [*notes(writer.documents), *first.notes], first.true_topics)
