"""What a page may say of the data. A page is passed on, so it shows only what was named or is known to be safe."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from torchmep.core.errors import InputError
from torchmep.corpus import Corpus
from torchmep.corpus.documents import listed

IDS = "id"  # as in documents.csv
_ID_NOTE = re.compile(r"Ids: column ['\"](.+?)['\"] \(data\.id\)")
# The beginnings of the readers' notes that hold no name, cell, word or path. Any other note is left out.
_SAFE_NOTE = re.compile(
    r"Language: [\w ]+(?= \(data\.language\))"
    r"|No language was recognised, so no stop list was used"
    r"|No stop words were dropped"
    r"|Dropped the (stop words|numbers and single letters|words (in|beyond) [a-z\d ,.%]+): [\d,]*\d"
    r"|Dropped the (extra stop words|mentions, e-mail addresses and retweet marks): [\d,]*\d"
    r"|Joined [\d,]+ phrases?"
    r"|Merged inflections with simplemma [\d.]*\d"
    r"|Counted exactly the [\d,]+ words of the given vocabulary"
    r"|Documents with no counted word: [\d,]*\d"
    r"|Read [\d,]+ \w+, which gave [\d,]+ \w+"
    r"|This is a made-up corpus with planted topics"
    r"|State of the Union addresses: each paragraph of \d+ words or more is a document"
)


def safe_notes(notes: Iterable[str]) -> list[str]:
    return [f"{match[0]}." for note in notes if (match := _SAFE_NOTE.match(note))]


def named_columns(data: Any, wanted: Sequence[str]) -> list[str]:
    """The corpus's own spelling of each name. The ids go by `id`, or by the name of their column."""
    if not wanted:
        return []
    if not isinstance(data, Corpus):
        raise InputError("report.columns stand under quoted documents, and there are none; leave it out")
    known = {IDS: IDS} | {match[1]: IDS for note in data.notes if (match := _ID_NOTE.match(note))}
    known |= {str(name): str(name) for name in data.sample(1).metadata}
    columns = []
    for name in map(str, wanted):
        alike = [own for own in known if own.strip().casefold() == name.strip().casefold()]
        if name not in known and len(alike) != 1:
            raise InputError(f"report.columns: {name!r} is not among {listed(known)}; name some of them")
        columns.append(known[name if name in known else alike[0]])
    return columns


def named_cells(corpus: Corpus, positions: Sequence[int], columns: Sequence[str]) -> list[dict[str, str]]:
    """Each of those documents' cells in the columns that were named, and in no other."""
    if not columns:
        return [{} for _ in positions]
    metadata, shown = corpus.metadata.iloc[list(positions)], []
    for position, row, gaps in zip(
        positions, metadata.astype(object).to_numpy(), metadata.isna().to_numpy(), strict=True
    ):
        cells = {str(name): str(cell) for name, cell, gap in zip(metadata, row, gaps, strict=True) if not gap}
        # In a folder of texts, an id is the file's path.
        cells.setdefault(IDS, str(corpus.ids[position]).removeprefix(f"{cells.get('folder')}/"))
        shown.append({name: cells[name] for name in columns if cells.get(name)})
    return shown
