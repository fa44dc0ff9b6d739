"""CSV tables."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from torchmep.files import atomic
from torchmep.models.lda.model import LDAVariational
from torchmep.models.mixture.base import Mixture
from torchmep.paths.connection import Connection

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]+)?")


def inert(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return (
        f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
    )


def csv_writer(file: Any) -> Any:
    # Text is always quoted, so a spreadsheet that splits at semicolons finds no formula inside it.
    return csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with (
        atomic(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv_writer(file)
        writer.writerow(map(inert, header))
        writer.writerows(map(inert, row) for row in rows)


def write_topics(path: Path, models: Mapping[str, LDAVariational]) -> None:
    """A row a topic. Each model gives a share and top words, in columns that end with its key."""
    columns: dict[str, Any] = {}
    for suffix, model in models.items():
        columns["topic"] = range(model.topics)
        columns[f"share{suffix}"] = model.topic_shares().round(6).tolist()
        columns[f"words{suffix}"] = [" ".join(words) for words in model.top_words(20)]
    write_csv(path, list(columns), zip(*columns.values(), strict=True))


def write_mixture(folder: Path, model: Mixture) -> None:
    """`components.csv`, and `points.csv` with each point's responsibilities."""
    points, (weights, means, covariances) = model.design.require(None), model.summary()
    header = [
        "component",
        "weight",
        *(f"{what}_{column}" for what in ("mean", "sd") for column in points.columns),
    ]
    table = np.column_stack([weights, means, np.sqrt(covariances.diagonal(axis1=1, axis2=2))]).tolist()
    write_csv(folder / "components.csv", header, ([number, *row] for number, row in enumerate(table)))
    shares = zip(points.ids, model.responsibilities.detach().cpu().numpy().round(8), strict=True)
    header = ["id", *(f"component_{number}" for number in range(model.components))]
    write_csv(folder / "points.csv", header, ([name, *row.tolist()] for name, row in shares))


def write_profile(path: Path, link: Connection) -> None:
    """A row a node. `floor` holds from that node to the next."""
    profile, line = link.profile, link.line
    columns = {
        "position": profile.position,
        "arc_length": profile.arc_length,
        "elbo": profile.elbo,
        "floor": np.append(profile.floor, profile.elbo[-1]),
        "above_lower_end_per_token": (profile.elbo - min(link.end_elbos)) / link.observations,
    }
    write_csv(path, list(columns), np.column_stack(list(columns.values())).tolist())
    nodes = np.column_stack([line.position, line.arc_length, line.elbo]).tolist()
    write_csv(path.with_name("line.csv"), list(columns)[:3], nodes)
