"""`documents.csv`: each document's topic proportions, beside its id and metadata."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from torchmep.corpus import Corpus
from torchmep.models.lda.model import LDAVariational
from torchmep.reports.tables import write_csv


def write_documents(
    path: Path, model: LDAVariational, corpus: Corpus, heldout_rows: Iterable[int] = ()
) -> None:
    """A row a document, in order. An empty one has the prior's equal proportions."""
    flags = {
        "heldout": np.isin(corpus.rows, list(heldout_rows)).tolist(),
        "empty": (model.matched(corpus).counts.getnnz(axis=1) == 0).tolist(),
    }
    topics = [f"topic_{topic}" for topic in range(model.topics)]
    columns: dict[str, Any] = {"id": corpus.ids}
    for name, values in corpus.metadata.items():
        name = str(name)
        while name in columns or name in flags or name in topics:
            name += "_input"
        columns[name] = [
            None if gap else value for value, gap in zip(values.tolist(), values.isna(), strict=True)
        ]
    columns |= flags
    rows = zip(*columns.values(), model.transform(corpus).round(8), strict=True)
    write_csv(path, [*columns, *topics], ([*about, *proportions.tolist()] for *about, proportions in rows))
