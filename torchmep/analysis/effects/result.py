"""The answer to one formula."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pandas

Kind = Literal["category", "number", "date"]
DISCOVERY = 0.05  # the q below which an effect is called clear
FAR_BELOW = -0.05  # a predicted share under this is remarked on


@dataclass(frozen=True, eq=False, kw_only=True)
class Effects:
    """Shares are fractions. `docs/effects.md` explains each column. What cannot be estimated is NaN."""

    formula: str
    cluster: str | None
    # A row for each topic and term: topic, term, estimate, low, high, p, q, name, and further columns.
    table: "pandas.DataFrame"
    # A row for each topic and value of a column: topic, column, given, value, share, low, high, name, position.
    curves: "pandas.DataFrame"
    contrasts: dict[str, str]  # the terms that can be read alone, unlike a spline's, each in plain words
    kinds: dict[str, Kind]  # of the formula's columns
    documents: int
    clusters: int | None
    method: str  # for a Methods paragraph
    notes: tuple[str, ...]


def whole_term(coefficient: str) -> str:
    """The name of a spline's coefficient, without its number."""
    return re.sub(r"\[\d+\]", "", coefficient)
