"""What the minibatch loop needs of a family, and what it tells the family."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch

from torchmep.backends.choice import backend_for
from torchmep.backends.protocol import Backend
from torchmep.core.storage import Record
from torchmep.corpus import Corpus
from torchmep.models.config import Recipe
from torchmep.models.topic.model import TopicModel
from torchmep.models.topic.topics import Topics
from torchmep.trainers.minibatches import Minibatch
from torchmep.trainers.ranks import Ranks
from torchmep.trainers.schedule import Schedule


class Start(NamedTuple):
    """Topics to begin from, in place of random ones."""

    topics: Topics
    is_swept: bool = True  # otherwise they go straight to the minibatches


@dataclass(frozen=True, kw_only=True)
class FitJob:
    model_type: Any
    recipe: Recipe
    corpus: Corpus
    schedule: Schedule
    device: torch.device
    backend_name: str
    ranks: Ranks
    population: float  # how many documents the topics stand for
    is_chunk: bool = False  # the corpus is one part of a stream
    start: Start | None = None

    @property
    def seed(self) -> int:
        return self.recipe.seed or 0

    @property
    def backend(self) -> Backend:
        return backend_for(self.backend_name, self.device.type)


class Learner(Protocol):
    """A fit in progress, built as `Family.learner_type(job)`. Only rank 0 sweeps.

    Every rank steps with the whole batch. It may share the work through `job.ranks`, before it changes its state.
    A static method `sweep_together(learners)`, if there is one, does all the sweeps of several fits on a GPU.
    """

    job: FitJob
    sweeps: int  # done so far
    steps: int

    def sweep(self) -> None: ...

    def step(self, batch: Minibatch) -> None: ...

    def current(self) -> TopicModel:
        """The model as it stands, to measure progress."""

    def finished(self) -> TopicModel: ...

    def state(self) -> Record: ...

    def restore(self, state: Record) -> None: ...
