"""What a report is about, and what each of its sections gives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

from torchmep.analysis.convexity import Convexity
from torchmep.analysis.effects.result import Effects
from torchmep.analysis.groups import GroupShares
from torchmep.analysis.questions import answers_to
from torchmep.analysis.stability import TopicStability
from torchmep.analysis.survey import Survey
from torchmep.config import ReportConfig, SVIConfig
from torchmep.core.errors import InputError
from torchmep.corpus import Corpus
from torchmep.models.protocol import Model
from torchmep.models.topic.corpora import require_corpus
from torchmep.models.topic.model import TopicModel
from torchmep.models.topic.topics import Array, Topics
from torchmep.paths.connection import Connection
from torchmep.reports.charts.description import TopicName
from torchmep.reports.disclosure import named_columns
from torchmep.reports.own_files import Files
from torchmep.trainers.events import Callback

Result = Model | Connection | Survey | Convexity
MOST_TOPICS = 300  # with charts and quotes, and on the slider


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
    is_new: bool = False  # the model was fitted to other documents, as in `torchmep transform`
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

    @cached_property
    def topics(self) -> Topics:
        assert isinstance(self.model, TopicModel)
        return self.model.as_topics()

    @cached_property
    def labels(self) -> list[str]:
        return self.topics.labels()

    @cached_property
    def names(self) -> list[TopicName]:
        """For charts."""
        return [
            TopicName(topic, label, label in self.topics.given_names)
            for topic, label in enumerate(self.labels)
        ]

    @cached_property
    def proportions(self) -> Array:
        """Of the documents in `corpus`."""
        assert isinstance(self.model, TopicModel) and self.corpus is not None
        return self.model.transform(self.corpus)

    def largest(self, most: int = MOST_TOPICS) -> list[int]:
        """The numbers of the topics that get charts and quotes, in order."""
        return sorted((-self.topics.shares()).argsort(kind="stable")[: min(most, MOST_TOPICS)].tolist())

    @property
    def verdicts(self) -> Sequence[TopicStability]:
        return self.result.stability if isinstance(self.result, Survey) else ()


def answered(result: Any, data: Any, **questions: str | None) -> dict[str, Any]:
    """A subject's `effects` and `groups`, for a call from Python. A survey has its own documents."""
    if data is None and isinstance(result, Survey):
        data = result.corpus if result.store is None else result.store
    if questions["effects"] is not None or questions["by"] is not None:
        if not isinstance(result, Survey | TopicModel) or data is None:
            raise InputError("effects and by take a survey, or a topic model with its corpus")
        require_corpus(data)
    return answers_to(result, data, **questions)


class Section(ABC):
    """A dataclass, which its template sees as `section`."""

    view: ClassVar[str] = ""  # the id of the tab that it is under; the first section there gives the title
    template: ClassVar[str] = ""  # in templates/; without one, the section only gives files
    topic_template: ClassVar[str] = ""  # its macro `part(section, topic)` adds to each topic's own view
    is_under_words: ClassVar[bool] = False  # that part stands in the narrow column

    @classmethod
    @abstractmethod
    def of(cls, subject: Subject) -> Self | None:
        """None where it has nothing to say."""

    @property
    def title(self) -> str:
        return self.view.capitalize()

    def files(self) -> Files:
        return {}
