"""The topics: their list, and each one's own view, to which other sections add."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from torchmep.analysis.coherence import npmi
from torchmep.analysis.survey import STATUSES
from torchmep.models.topic.model import TopicModel
from torchmep.paths.connection import Connection
from torchmep.reports.csv_files import Table
from torchmep.reports.own_files import Files
from torchmep.reports.sections.base import Section, Subject
from torchmep.reports.word_tables import word_tables


@dataclass(frozen=True)
class TopicList(Section):
    view, template = "topics", "topics.html"
    model: TopicModel
    subject: Subject

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        return cls(subject.model, subject) if isinstance(subject.model, TopicModel) else None

    @property
    def title(self) -> str:
        return "Topics at A" if isinstance(self.subject.result, Connection) else "Topics"

    @cached_property
    def figures(self) -> dict[str, list[float]]:
        """Those that this result has, each with a value for every topic."""
        subject = self.subject
        if subject.verdicts:
            names = "share", "repeats", "replicates", "coherence"
            return {name: [getattr(row, name) for row in subject.verdicts] for name in names}
        shares = {"share": subject.topics.shares().tolist()}
        if subject.is_new and subject.corpus:
            lengths = np.asarray(subject.corpus.counts.sum(axis=1)).ravel()
            shares = {
                "share": (lengths @ subject.proportions / lengths.sum()).tolist(),
                "before": shares["share"],
            }
        return shares | (
            {"coherence": npmi(subject.topics, subject.corpus).tolist()} if subject.corpus else {}
        )

    def statuses(self) -> dict[str, int]:
        tally = Counter(row.status for row in self.subject.verdicts)
        return {status: tally[status] for status in STATUSES if tally[status]}

    def for_scripts(self) -> dict[str, Any]:
        topics, verdicts = self.subject.topics, self.subject.verdicts
        names = {"labels": topics.telling_words(), "given": list(topics.given_names or [""] * len(topics))}
        # The browser keeps the reader's names under this key, so they never land on another model's topics.
        key = hashlib.sha256(json.dumps([names, topics.shares().round(4).tolist()]).encode()).hexdigest()[:16]
        figures = {name: np.ma.masked_invalid(values).tolist() for name, values in self.figures.items()}
        wavering = [row.wavering_words for row in verdicts] or [()] * len(topics)
        return names | word_tables(topics) | {"key": key, "figures": figures, "wavering": wavering}

    def files(self) -> Files:
        models: dict[str, Any] = {"": self.model}
        if isinstance(link := self.subject.result, Connection):
            models = {"_a": self.model, "_b": link.path.models[-1], "_better": link.better}
        return {"topics.csv": topics_table({suffix: model for suffix, model in models.items() if model})}


def topics_table(models: Mapping[str, TopicModel]) -> Table:
    """A row a topic. Each model gives a share and top words, in columns that end with its key.

    The first also gives the names, which `torchmep rename` reads back, and other rankings of its words.
    """
    first = next(iter(models.values())).as_topics()
    columns: dict[str, Any] = {"topic": range(len(first))}
    for suffix, model in models.items():
        columns[f"share{suffix}"] = model.topic_shares().round(6)
        columns[f"words{suffix}"] = model.top_words(20)
    columns["name"] = first.given_names or [""] * len(first)
    columns["frex_words"], columns["relevant_words"] = (
        first.top_words(20, by) for by in ("frex", "relevance")
    )
    return Table.of(columns)
