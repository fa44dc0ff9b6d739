"""`documents.csv`: each document's topic proportions, beside its id and metadata."""

from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv
import regex
from numpy.typing import NDArray

from torchmep.core.files import atomic
from torchmep.core.threads import spans, thread_count
from torchmep.corpus import Corpus
from torchmep.models.topic.model import TopicModel
from torchmep.reports.csv_files import csv_writer, inert
from torchmep.trainers.events import Callback, Progress, broadcast

_CELLS = 2_000_000  # turned into text at a time


def write_documents(
    path: Path,
    model: TopicModel,
    corpus: Corpus,
    heldout: Corpus | None = None,
    emit: Callback | None = None,
    proportions: NDArray[np.float64] | None = None,
) -> int:
    """A row a document, in order. Returns how many are empty; those have the prior's equal proportions.

    The `proportions` of a corpus in memory may be known already.
    """
    names = model.given_names or [""] * model.topics
    topics = [
        regex.sub(r"[\s\p{P}\p{S}]+", "_", f"topic_{topic} {name}").strip("_")
        for topic, name in enumerate(names)
    ]
    labels = list(map(inert, model.names)) if model.given_names else []
    is_heldout = np.isin(np.arange(corpus.rows.max(initial=0) + 1), () if heldout is None else heldout.rows)
    emit, blocks, done, empty = emit or broadcast(()), corpus.blocks(), 0, 0

    def rendered(block: Corpus) -> tuple[dict[str, Any], list[bytes]]:
        matched = model.matched(block)
        own = {
            "input_row": block.rows.tolist(),  # joins back even where an id gains an apostrophe
            "heldout": is_heldout[block.rows].tolist(),
            "empty": (matched.counts.getnnz(axis=1) == 0).tolist(),
        }
        inferred = model.transform(matched) if proportions is None else proportions
        if labels:
            largest = zip(inferred.argmax(1).tolist(), own["empty"], strict=True)
            own["main_topic"] = [None if is_empty else labels[topic] for topic, is_empty in largest]
        columns = _about(block, {*own, *topics}) | own
        return columns, _lines(list(zip(*columns.values(), strict=True)), inferred)

    with atomic(path) as draft, draft.open("wb") as file:
        while wave := list(islice(blocks, thread_count())):
            for columns, text in model.each(rendered, wave):
                file.writelines(text if done else [_cells([[*map(inert, columns), *topics]], "\n")[0], *text])
                done, empty = done + len(columns["id"]), empty + sum(columns["empty"])
            emit(Progress("writing documents.csv", done, len(corpus), dict))
    return empty


def _about(corpus: Corpus, taken: set[str]) -> dict[str, Any]:
    columns: dict[str, Any] = {"id": list(map(inert, corpus.ids))}
    for name, values in corpus.metadata.items():
        name = str(name)
        while name in columns or name in taken:
            name += "_input"
        columns[name] = [
            None if gap else inert(value) for value, gap in zip(values.tolist(), values.isna(), strict=True)
        ]
    return columns


def _cells(rows: Any, ending: str) -> list[bytes]:
    lines: list[str] = []
    csv_writer(SimpleNamespace(write=lines.append)).writerows(rows)
    return [(line[:-1] + ending).encode(errors="backslashreplace") for line in lines]


def _lines(about: list[Any], proportions: NDArray[np.float64]) -> list[bytes]:
    """Arrow writes the numbers, many times as fast as Python does."""
    text = []
    for start, stop in spans(len(about), proportions.size // _CELLS + 1):
        columns, numbers = list(proportions[start:stop].round(8).T), pyarrow.BufferOutputStream()
        table = pyarrow.table(columns, list(map(str, range(len(columns)))))
        pyarrow.csv.write_csv(table, numbers, pyarrow.csv.WriteOptions(include_header=False))
        rows = zip(
            _cells(about[start:stop], ","), numbers.getvalue().to_pybytes().splitlines(True), strict=True
        )
        text.append(b"".join(part for row in rows for part in row))
    return text
