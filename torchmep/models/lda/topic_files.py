"""Topics from files: MALLET's sampling state, and tables of topics × words."""

import io
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from torchmep.config import MAX_TOPICS
from torchmep.corpus.files import decode, read_bytes, unfenced, unpacked_name
from torchmep.corpus.tables.layout import Row, is_total_row
from torchmep.corpus.tables.numbers import as_numbers
from torchmep.corpus.tables.separated import separated_rows
from torchmep.corpus.tables.spreadsheets import WORKBOOK_SIGNATURES, sheet_rows
from torchmep.errors import InputError
from torchmep.limits import require_memory
from torchmep.models.lda.peers import ForeignTopics, from_counts

_MALLET_HEADER = re.compile(
    r"\s*#doc\s+source\s+pos\b.*\n\s*#alpha\s*:(.*)\n\s*#beta\s*:(.*)\n?", re.IGNORECASE
)
_PICKLES = (".pkl", ".pickle", ".joblib", ".pt", ".pth")
_CONVERT = (
    "is a pickle, which can run code, so it is not opened. If you trust it, convert it in Python: "
    "import joblib, torchmep; torchmep.LDAVariational.from_sklearn(joblib.load(FILE), vocabulary)"
    '.save("model.safetensors") for scikit-learn, or import gensim, torchmep; torchmep.LDAVariational'
    '.from_gensim(gensim.models.LdaModel.load(FILE)).save("model.safetensors") for gensim'
)
# Probabilities do not say how many tokens made them. With too few, the prior would wash the topics out.
_TOKENS_A_WORD = 1000


def refuse_pickle(path: Path, start: bytes) -> None:
    if unpacked_name(path).suffix.lower() in _PICKLES or re.match(rb"\x80[\2-\5]", start):
        raise InputError(f"{path} {_CONVERT.replace('FILE', repr(str(path)))}")


def read_topics(path: Path, alpha: float, eta: float) -> ForeignTopics:
    """A table carries no priors, so it gets these."""
    data = read_bytes(path)
    refuse_pickle(path, data)
    if data.startswith(WORKBOOK_SIGNATURES):
        sheets = [rows for rows in sheet_rows(data, path).values() if rows]
        if len(sheets) != 1:
            raise InputError(
                f"{path} has {len(sheets)} filled sheets; save the topics in a file of their own"
            )
        return _table(sheets[0], path, alpha, eta)
    if data.startswith(b"LDA\0"):
        raise InputError(
            f"{path} is tomotopy's; convert it in Python: torchmep.LDAVariational.from_tomotopy("
            f'tomotopy.LDAModel.load({str(path)!r})).save("model.safetensors")'
        )
    text = unfenced(decode(data, path)[0])
    if header := _MALLET_HEADER.match(text):
        return _mallet_state(text, header, path)
    separated = separated_rows(text, str(path))
    rows = separated[0] if separated and separated[1] != "none" else []
    if not rows:
        gap = ", " if text.count(", ") > text.count("\n") else None
        rows = [Row(number, line.split(gap)) for number, line in enumerate(text.split("\n"), 1)]
    return _table(rows, path, alpha, eta)


def _mallet_state(text: str, header: re.Match[str], path: Path) -> ForeignTopics:
    try:
        # The state file lists α for each topic, although MALLET's --alpha is their sum.
        alpha, eta = np.array(header[1].split(), float), float(header[2])
    except ValueError:
        alpha, eta = np.array([]), 0.0
    if not 0 < len(alpha) <= MAX_TOPICS or not (
        np.isfinite(alpha).all() and alpha.min() > 0 and 0 < eta < np.inf
    ):
        raise InputError(f"{path}: the #alpha and #beta lines need positive numbers; save the state again")
    lines = io.StringIO(text)
    lines.seek(header.end())
    # Read from the right, because a document's source may hold spaces.
    tallies = Counter(tuple(line.rsplit(None, 5)[3:]) for line in lines if not line.isspace())
    columns: dict[str, int] = {}
    for fields in tallies:
        if len(fields) != 3 or not (fields[0].isdecimal() and fields[2] in map(str, range(len(alpha)))):
            body = enumerate(text[header.end() :].split("\n"), header[0].count("\n") + 1)
            number = next(n for n, line in body if line.strip() and tuple(line.rsplit(None, 5)[3:]) == fields)
            raise InputError(
                f"{path}, line {number}: expected 'doc source pos typeindex type topic' with a topic under "
                f"{len(alpha)}; the file looks truncated or damaged, so save it again"
            )
        columns.setdefault(fields[1], len(columns))
    if not columns:
        raise InputError(f"{path} lists no tokens; save MALLET's state with --output-state")
    require_memory(24 * len(alpha) * len(columns), f"importing {path}", "use fewer topics or words")
    counts = np.zeros((len(alpha), len(columns)))
    for (_, word, topic), count in tallies.items():
        counts[int(topic), columns[word]] += count
    return from_counts(counts, alpha, eta, list(columns), "MALLET")


def _has_text(cells: Any) -> bool:
    return any(re.search(r"[^\W\deE]|^[eE]", str(cell)) for cell in cells)


def _is_labels(cells: Any) -> bool:
    """Names, or a count from 0 or 1."""
    numbers = as_numbers(list(cells))[0]
    return _has_text(cells) or any(np.array_equal(numbers, np.arange(len(cells)) + first) for first in (0, 1))


def _filled(row: Row) -> list[Any]:
    cells = ["" if cell is None else cell.strip() if isinstance(cell, str) else cell for cell in row.cells]
    while cells and cells[-1] == "":
        cells.pop()
    return cells


def _without_totals(table: Any) -> Any:
    """The label can be a word too, so the last row goes only if it is the sum of the others."""
    if len(table) < 4 or table.shape[1] < 2 or not is_total_row([table[:, 0].tolist()]):
        return table
    values = as_numbers(table[1:, 1:].ravel().tolist())[0].reshape(len(table) - 1, -1)
    return table[:-1] if np.allclose(values[:-1].sum(0), values[-1], rtol=0.01) else table


def _table(rows: list[Row], path: Path, alpha: float, eta: float) -> ForeignTopics:
    """Words label the longer side. Topics may have labels too, which are passed over."""
    filled = [(row.number, cells) for row in rows if (cells := _filled(row))]
    width = Counter(len(cells) for _, cells in filled[::-1]).most_common(1)[0][0] if filled else 0
    while filled and len(filled[0][1]) < max(2, width - 1):  # a title
        filled.pop(0)
    if len(filled) < 2 or width < 2:
        raise InputError(f"{path} is no saved model, MALLET state or table of topics × words; check the path")
    filled[0][1][:0] = [""] * (width - len(filled[0][1]))  # R leaves out the corner
    for number, cells in filled:
        if len(cells) != width:
            raise InputError(
                f"{path}, line {number}: {len(cells)} cells where {width} are expected; save it again"
            )
    table = np.array([cells for _, cells in filled], object)
    table = _without_totals(_without_totals(table[:, (table != "").any(0)]).T).T
    by_word = len(table) > table.shape[1]
    labels = table.T if by_word else table

    has_words = _is_labels(labels[0, 1:]) and len(labels[0]) > 2
    corner = labels[0, 0]
    has_topics = (has_words and corner == "") or (
        len(labels) - has_words > 1 and _is_labels(labels[int(has_words) :, 0])
    )
    body: Any = labels[int(has_words) :, int(has_topics) :]
    values: Any = as_numbers(body.ravel().tolist())[0].reshape(body.shape)
    for row, column in np.argwhere(~np.isfinite(values) | (values < 0))[:1].tolist():
        topic, word = row + has_words, column + has_topics
        raise InputError(
            f"{path}, line {filled[word if by_word else topic][0]}: {labels[topic, word]!r} is no count or "
            "probability; give every word's weight in every topic, with no logarithms or thousands separators"
        )
    if not values.any():
        raise InputError(f"{path} holds only zeros; export the topics again")

    names = labels[0, int(has_topics) :]
    words = [str(name) for name in names] if _has_text(names) else None
    if values.sum(1).max() < 1.01 or values.sum(0).max() < 1.01:
        if np.allclose(values.sum(0), 1, atol=0.01):
            raise InputError(
                f"{path} sums to 1 for each word, not each topic; export counts, or p(word | topic)"
            )
        values *= _TOKENS_A_WORD * values.shape[1]
    elif values.min() >= eta * (1 - 1e-6):  # λ itself
        values -= eta
    topics = from_counts(values, alpha, eta, words, path.name)
    return topics._replace(
        notes=(f"{path.name} holds no priors, so α = {alpha:g} and η = {eta:g} are used.",)
    )
