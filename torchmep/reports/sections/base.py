"""What a report is about, and what each of its sections gives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

from torchmep.analysis.convexity import Convexity
from torchmep.analysis.effects.result import Effects
from torchmep.analysis.groups import GroupShares
from torchmep.analysis.survey import Survey
from torchmep.config import ReportConfig, SVIConfig
from torchmep.core.errors import InputError
from torchmep.corpus import Corpus
from torchmep.models.protocol import Model
from torchmep.models.topic.corpora import require_corpus
from torchmep.models.topic.model import TopicModel
from torchmep.paths.connection import Connection
from torchmep.reports.disclosure import named_columns
from torchmep.reports.own_files import Files
from torchmep.trainers.events import Callback

Result = Model | Connection | Survey | Convexity
MOST_TOPICS = 300  # with documents, and on the slider


@dataclass(kw_only=True)
class Subject:
    """The fields are the arguments of `write_report` and `export`."""

    result: Result
    data: Any = None
    heldout: Corpus | None = None
    columns: Sequence[str] = ()
    quotes: int = ReportConfig.quotes
    title: str = ""
    svi: SVIConfig | None = None
    perplexity: float | None = None
    command: str = ""
    callbacks: Sequence[Callback] = ()
    effects: Effects | None = None
    groups: GroupShares | None = None  # by default a survey's own

    def __post_init__(self) -> None:
        if not isinstance(self.result, Result):
            raise InputError(f"expected a torchmep model or result, not {type(self.result).__name__}")
        if isinstance(self.result, Survey) and self.data is None:
            self.data = self.result.corpus
        for documents in self.data, self.heldout:
            if documents is not None and isinstance(self.model, TopicModel):
                require_corpus(documents)
        columns = named_columns(self.data, [self.columns] if isinstance(self.columns, str) else self.columns)
        if isinstance(self.result, Survey):
            self.groups = self.groups or self.result.groups
        if self.groups:
            columns.append(self.groups.column)
        self.columns = ReportConfig(columns=columns, quotes=self.quotes).columns

    @property
    def model(self) -> Model | None:
        """The one whose topics are listed."""
        match self.result:
            case Survey():
                return self.result.recommended
            case Connection():
                return self.result.path.models[0]
            case Convexity():
                return None
        return self.result

    @cached_property
    def corpus(self) -> Corpus | None:
        """The documents in memory, over a topic model's words."""
        if isinstance(self.model, TopicModel) and self.data is not None:
            return self.model.matched(self.data.resident())
        return None

    @property
    def quoted_topics(self) -> int:
        """How many of the first topics have typical documents on the page."""
        return MOST_TOPICS if self.quotes and self.corpus and self.corpus.tokens else 0


class Section(ABC):
    """A dataclass, which its template sees as `section`."""

    template: ClassVar[str] = ""  # in templates/; without one, the section only gives files

    @classmethod
    @abstractmethod
    def of(cls, subject: Subject) -> Self | None:
        """None where it has nothing to say."""

    def files(self) -> Files:
        return {}
