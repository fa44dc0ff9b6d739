"""Any input to a store. It is built in a hidden folder, and takes its name only when it is whole."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from torchmep.config import DataConfig
from torchmep.corpus import limits
from torchmep.corpus.corpus import Corpus, with_words
from torchmep.corpus.counts.formats import CountFormat, count_format
from torchmep.corpus.documents import Documents
from torchmep.corpus.files import locate, unpacked_blocks
from torchmep.corpus.folders import folder_parts
from torchmep.corpus.options import FilePath, Options
from torchmep.corpus.pieces import TextFile
from torchmep.corpus.reading import SEPARATED, documents_in, format_of, read_corpus
from torchmep.corpus.sources import corpus_blocks, options_of
from torchmep.corpus.store.corpus import Store
from torchmep.corpus.store.counts import count_blocks
from torchmep.corpus.store.layout import Writer, is_store
from torchmep.corpus.store.texts import write_texts
from torchmep.corpus.tables.parquet import parquet_tables
from torchmep.corpus.tables.table import documents_of
from torchmep.errors import InputError

_READ_WHOLE = "This layout cannot be streamed, so it was read whole."


def prepare(
    source: FilePath | Corpus | DataConfig,
    out: FilePath,
    *,
    on_progress: Callable[[int], None] = lambda documents: None,
    vocabulary: FilePath | Iterable[str] | None = None,
    **options: Any,
) -> Store:
    """Stream a file or folder into a new store at `out`, with the options of `Corpus.read`."""
    reading = with_words(Options(**options), vocabulary)
    if isinstance(source, Corpus | DataConfig):
        reading.allow_only("a corpus that is already read")
    if isinstance(source, DataConfig) and source.path is not None:
        reading, source = options_of(source), source.path
    origin = source if isinstance(source, Corpus | DataConfig) else locate(source)
    target = Path(out).expanduser().absolute()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft, lock = (target.with_name(f".{target.name}.{ending}") for ending in ("draft", "lock"))
    try:
        with FileLock(lock, blocking=False):
            try:
                if target.exists() and not (target.is_dir() and not any(target.iterdir())):
                    raise InputError(f"{out} already exists; name a new folder, or remove it")
                shutil.rmtree(draft, ignore_errors=True)  # left by a run that was killed
                draft.mkdir()
                _write(origin, reading, Writer(draft / "store"), draft, on_progress)
                (draft / "store").replace(target)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
                lock.unlink(missing_ok=True)
    except Timeout:
        raise InputError(f"another run is preparing {out}; wait for it, or name another folder") from None
    except OSError as error:
        raise OSError(error.errno, error.strerror, error.filename or str(out)) from error
    return Store.open(target)


def _write(
    source: Path | Corpus | DataConfig,
    options: Options,
    writer: Writer,
    scratch: Path,
    on_progress: Callable[[int], None],
) -> None:
    def reported(parts: Iterable[Any]) -> Iterator[Any]:
        done = 0
        for part in parts:
            yield part
            on_progress(done := done + len(getattr(part, "texts", part)))

    if isinstance(source, Path):
        parts = reported(_parts(source, options, scratch))
    else:
        parts = reported(source.blocks() if isinstance(source, Corpus) else corpus_blocks(source))
    first = next(parts, None)
    if isinstance(first, Documents):
        write_texts(chain([first], parts), options, writer, scratch)
    elif first is not None and first.vocabulary:
        _write_blocks(first, parts, writer, keep_ids=isinstance(source, Corpus))
    if not writer.documents or not Store.open(writer.folder).tokens:
        raise InputError(f"{source} holds no words to count; check the path and the data settings")


def _write_blocks(first: Corpus, others: Iterable[Corpus], writer: Writer, keep_ids: bool) -> None:
    """Blocks of counts number their own rows from 0, which are no ids."""
    keep_ids |= first.excerpts is not None
    for block in chain([first], others):
        metadata = block.metadata.astype(object).where(block.metadata.notna(), None).rename(columns=str)
        if keep_ids or len(metadata.columns):
            ids = block.ids if keep_ids else range(writer.documents, writer.documents + len(block))
            writer.add_about(ids, block.excerpts, metadata.to_dict("list"))
        writer.add_counts(block.counts)
    writer.finish(first.vocabulary, first.named, first.notes, first.true_topics)


def _parts(path: Path, options: Options, scratch: Path) -> Iterable[Documents] | Iterable[Corpus]:
    if is_store(path):
        raise InputError(f"{path} is a store already; give it as data.path to fit, connect or survey")
    if path.is_dir():
        options.allow_for_texts(f"the folder {path}", "encoding")
        return folder_parts(path, options.encoding, limits.PIECE_BYTES)
    kind, suffix = format_of(path, options)
    if kind == "parquet":
        return documents_of(parquet_tables(path), options)
    if kind != "npz" and not any(islice(unpacked_blocks(path), 1, 2)):  # one piece
        return [read_corpus(path, options)]
    file, parts = TextFile(path, options.encoding), None
    if kind == "npz":
        parts = count_blocks(file, CountFormat.NPZ, options, scratch)
    elif kind == "text" and suffix not in SEPARATED and (counts := count_format(next(iter(file)).text, path)):
        parts = count_blocks(file, counts, options, scratch)
    elif kind == "text":
        return _with_encoding(documents_in(file, path, suffix, options), file)
    if parts is None:
        corpus = read_corpus(path, options)
        return [replace(corpus, notes=(*corpus.notes, _READ_WHOLE))]
    return parts


def _with_encoding(parts: Iterable[Documents], file: TextFile) -> Iterator[Documents]:
    yield from parts
    yield Documents([], notes=[f"Encoding: {file.encoding or 'ASCII'} (data.encoding)."])
