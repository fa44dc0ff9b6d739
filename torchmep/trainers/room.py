"""Where a string's beads go, on which documents it runs, and what it will cost."""

import time
from dataclasses import replace
from typing import Any

import torch

from torchmep.config import StringConfig
from torchmep.core.errors import InputError
from torchmep.core.limits import require_memory, usable_memory
from torchmep.core.scratch import STREAMING_BUDGET, Scratch
from torchmep.core.threads import thread_count
from torchmep.corpus import Corpus
from torchmep.models.protocol import M, Model, Pairing, has_estimates
from torchmep.models.topic.model import TopicModel
from torchmep.trainers.events import Callback, PathForecast

ALL_THE_DATA = 1e18  # bytes for a bead, at which no model takes a sample
_FREE_SHARE = 0.5  # of the free memory, which is the default budget
_COPIES = 3  # of a bead while it is refined: itself, its last place and the best path's
_USUAL_BEADS = 28  # that refining ends with
_NODE_BEADS = 6  # the size of what a thread holds while it certifies
_COUNT_BYTES = 8  # a token, at most, in the copy of a store's counts
_GPU_BYTES = 50  # a token, while the counts are sorted there
_USUAL_UPDATES = 1300  # all the work of a default path, counted in plain updates
_UPDATES_BESIDE_STRING = 700
_LONG = 30  # seconds
_WORTH_TIMING = 1 << 21  # bytes in a bead


def _device(model: Model) -> torch.device:
    return next(model.point(), torch.empty(0)).device


def memory_budget(config: StringConfig, device: torch.device) -> float:
    if config.memory is not None:
        return config.memory * 1e9
    if device.type != "cuda":
        return _FREE_SHARE * usable_memory()
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return _FREE_SHARE * (torch.cuda.mem_get_info(device)[0] + cached)


def beads_that_fit(config: StringConfig, model: Model) -> int:
    """For beads that cannot go to disk."""
    affordable = int(memory_budget(config, _device(model)) / (_COPIES * max(model.bead_bytes(), 1)))
    return max(config.beads, min(config.most_beads, affordable))


def paired(first: M, second: M, data: Any, config: StringConfig) -> Pairing[M]:
    """On all the data, unless `string.sample` says otherwise."""
    if config.sample is not None and not isinstance(data, Corpus):
        raise InputError("string.sample counts the documents of a corpus; leave it out for this model")
    if config.sample is None or config.sample >= len(data):
        return first.paired_with(second, data, ALL_THE_DATA, config.seed)
    pairing = first.paired_with(second, data.sample(config.sample, config.seed), ALL_THE_DATA, config.seed)
    scope = f"only a sample of {config.sample:,} of the {len(data):,} documents, as string.sample asks"
    return replace(pairing, sampled=True, scope=scope)


def sampled_size(config: StringConfig, documents: int) -> int:
    return min(documents, config.sample or documents)


class Room:
    """The beads' memory and disk. Making one refuses a path for which there is too little."""

    def __init__(
        self, config: StringConfig, bead_size: float, data: Any, device: str | torch.device, optima: int = 2
    ) -> None:
        self.config, self.bead_size, device = config, bead_size, torch.device(device)
        beads = min(config.most_beads, max(config.beads, _USUAL_BEADS))
        copies = _COPIES if config.schedule == "refine" else 1
        size = bead_size * (copies * beads + _NODE_BEADS * thread_count() + 2 * optima)
        budget = memory_budget(config, torch.device("cpu"))
        tokens, is_store = (data.tokens, data.is_store) if isinstance(data, Corpus) else (0, False)
        self.leaves_gpu = device.type == "cuda" and size + _GPU_BYTES * tokens > memory_budget(config, device)
        self.scratch = Scratch(budget, config.scratch)
        if device.type != "cpu" and not self.leaves_gpu:
            size = 0
        if is_store and config.sample is None:
            size += _COUNT_BYTES * tokens
            if config.memory is None and self.scratch.has_disk(size):
                self.scratch.budget = min(budget, STREAMING_BUDGET)
        self.disk = self.scratch.overflow(size)
        require_memory(
            size - self.disk, f"a string of {beads} beads", "lower string.memory, so that they go to disk"
        )
        if self.disk:
            self.scratch.require_disk(self.disk)

    @classmethod
    def for_model(cls, config: StringConfig, model: Model, data: Any, optima: int = 2) -> "Room":
        documents = sampled_size(config, len(data)) if isinstance(data, Corpus) else None
        return cls(config, model.bead_bytes(documents), data, _device(model), optima)

    def paired(self, first: M, second: M, data: Any) -> Pairing[M]:
        """A topic model that is too large for its GPU goes to the CPU."""
        ends, notes = [first, second], tuple[str, ...]()
        if isinstance(first, TopicModel):
            ends = [
                self.taken_in(end) for end in ends
            ]  # so that what they infer for the documents is here too
            if self.leaves_gpu:
                notes = ("The beads exceed the budget for the GPU's memory, so the string ran on the CPU.",)
        pairing = paired(ends[0], ends[0 if second is first else 1], data, self.config)
        for end in pairing.first, pairing.second:
            self.scratch.housing(end)
        return replace(pairing, notes=pairing.notes + notes)

    def taken_in(self, model: M) -> M:
        """A copy, where the beads are."""
        twin = model.copy()
        if self.leaves_gpu:
            twin.cpu().backend = "auto"
        return self.scratch.housing(twin)

    def close(self) -> None:
        self.scratch.close()

    def most_beads(self, model: Model) -> int:
        return self.config.most_beads if _device(model).type == "cpu" else beads_that_fit(self.config, model)

    def forecast(self, model: Model, data: Any, emit: Callback, paths: int = 1) -> None:
        """Time an update on each thread, and tell the callbacks if the work will be long or need disk."""
        config = self.config
        if not has_estimates(model) or (self.bead_size < _WORTH_TIMING and not self.disk):
            return
        copies = model.each(lambda _: model.copy(), range(min(thread_count(), config.beads)))
        for _ in range(2):  # the first one compiles the kernels and fills the caches
            began = time.perf_counter()
            model.each(lambda copy: copy.step(data), copies)
            next(copies[-1].point()).flatten()[0].item()  # waits for a GPU
        updates = _UPDATES_BESIDE_STRING + config.beads * config.budget
        updates = updates if config.schedule == "fixed" else _USUAL_UPDATES
        seconds = (time.perf_counter() - began) / len(copies) * updates * paths
        if seconds > _LONG or self.disk:
            emit(
                PathForecast(
                    documents=len(data),
                    paths=paths,
                    seconds=seconds,
                    disk=self.disk,
                    folder=self.scratch.folder,
                )
            )
