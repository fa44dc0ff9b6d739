"""A few typical documents of each topic on the page, and all of them in `documents.csv`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from torchmep.analysis.passages import Passage, passages_of
from torchmep.corpus import Corpus
from torchmep.models.topic.model import TopicModel
from torchmep.paths.connection import Connection
from torchmep.reports.charts.labels import told_apart
from torchmep.reports.disclosure import named_cells
from torchmep.reports.own_files import Files
from torchmep.reports.sections.base import Section, Subject
from torchmep.trainers.events import broadcast

_LONGEST_CELL = 120


class Quotation(NamedTuple):
    passage: Passage
    row: int  # in the input
    about: dict[str, str]  # its cells in the columns that were named


@dataclass(frozen=True)
class TypicalDocuments(Section):
    topic_template = "documents.html"
    model: TopicModel
    corpus: Corpus
    subject: Subject

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        if isinstance(subject.model, TopicModel) and subject.corpus is not None:
            return cls(subject.model, subject.corpus, subject)
        return None

    @cached_property
    def quotations(self) -> list[list[Quotation]]:
        """For each topic. Of very many, only the largest have any."""
        corpus, subject, topics = self.corpus, self.subject, self.subject.topics
        if not (subject.quotes and corpus.tokens):
            return [[]] * len(topics)
        counts = subject.quotes * np.isin(np.arange(len(topics)), subject.largest())
        passages = passages_of(topics, corpus, subject.proportions, counts.tolist())
        documents = sorted({passage.document for own in passages for passage in own})
        cells = dict(zip(documents, named_cells(corpus, documents, subject.columns), strict=True))
        values = list(dict.fromkeys(value for about in cells.values() for value in about.values()))
        short = dict(zip(values, told_apart(values, _LONGEST_CELL), strict=True))

        def quotation(passage: Passage) -> Quotation:
            about = {name: short[value] for name, value in cells[passage.document].items()}
            return Quotation(passage, int(corpus.rows[passage.document]), about)

        return [list(map(quotation, own)) for own in passages]

    def files(self) -> Files:
        return {} if isinstance(self.subject.result, Connection) else {"documents.csv": self._write}

    def _write(self, path: Path) -> None:
        from torchmep.reports.documents import write_documents  # Arrow is slow to import

        subject = self.subject
        known = None if subject.data.is_store else subject.proportions
        write_documents(path, self.model, subject.data, subject.heldout, broadcast(subject.callbacks), known)
