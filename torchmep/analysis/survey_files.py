"""What a survey knows beyond its models and its corpus, so that its topics can be renamed and merged later."""

from collections import Counter
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import torch

from torchmep.analysis.chances import Chances, Voters
from torchmep.analysis.changes import Changes, Trade
from torchmep.analysis.landscape import Landscape
from torchmep.analysis.sizes import Size, SizeChoice
from torchmep.analysis.stability import TopicStability
from torchmep.analysis.survey import Survey
from torchmep.core.errors import InputError
from torchmep.core.files import FilePath
from torchmep.core.storage import Record, read_record, write_record
from torchmep.corpus import Corpus
from torchmep.models.topic.model import TopicModel
from torchmep.models.topic.topics import Topics
from torchmep.paths.graph import Link
from torchmep.paths.profile import Profile

KIND = "survey"
# A file chooses among these only.
_CLASSES = {
    kind.__name__: kind
    for kind in (Chances, Voters, Changes, Trade, Landscape, Link, Profile, Size, SizeChoice, TopicStability)
}
_ELSEWHERE = "recommended", "models", "corpus", "store", "groups"
_LEAST_COUNT = 0.01  # smaller ones of a chain or a waypoint are left out


def save_survey(path: FilePath, survey: Survey) -> None:
    places: dict[int, int] = {}
    shared: list[Record] = []  # a chain is in several lists, and a link too

    def pack(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return {"tuple" if isinstance(value, tuple) else "list": list(map(pack, value))}
        if isinstance(value, dict):
            return {"counter" if isinstance(value, Counter) else "dict": value}
        if not (is_dataclass(value) or isinstance(value, TopicModel)):
            return value
        if id(value) not in places:
            shared.append(described(value))
            places[id(value)] = len(shared) - 1
        return {"shared": places[id(value)]}

    def described(value: Any) -> Record:
        if isinstance(value, TopicModel):
            return {"kind": value.kind, "model": value.for_corpus(survey.corpus.take([])).saved()}
        if isinstance(value, Topics):
            is_kept = value.counts.numpy() >= _LEAST_COUNT
            return {"cells": np.packbits(is_kept, 1), "counts": value.counts.numpy()[is_kept]}
        return {"class": type(value).__name__, "fields": packed_fields(value)}

    def packed_fields(value: Any, but: tuple[str, ...] = ()) -> Record:
        return {item.name: pack(getattr(value, item.name)) for item in fields(value) if item.name not in but}

    write_record(path, KIND, {"fields": packed_fields(survey, _ELSEWHERE), "shared": shared})


def load_survey(
    path: FilePath,
    recommended: TopicModel,
    models: list[TopicModel],
    corpus: Corpus,
    model_in: Callable[[str, Record], TopicModel],
) -> Survey:
    kind, record = read_record(path)
    shared, words = list[Any](), recommended.vocabulary

    def unpack(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        ((form, content),) = value.items()
        if form in ("list", "tuple"):
            return (list if form == "list" else tuple)(map(unpack, content))
        return shared[content] if form == "shared" else Counter(content) if form == "counter" else content

    def built(item: Record) -> Any:
        if "model" in item:
            return model_in(item["kind"], item["model"])
        if "cells" in item:
            counts = np.unpackbits(item["cells"], 1, len(words)).astype(np.float32)
            counts[counts > 0] = item["counts"]
            return Topics(torch.from_numpy(counts), words, recommended.named)
        return _CLASSES[item["class"]](**{name: unpack(value) for name, value in item["fields"].items()})

    try:
        for item in record["shared"]:
            shared.append(built(item))
        known = {name: unpack(value) for name, value in record["fields"].items()}
        data, store = recommended.matched(corpus.resident()), corpus if corpus.is_store else None
        return Survey(recommended=recommended, models=models, corpus=data, store=store, **known)
    except (KeyError, TypeError, IndexError, ValueError) as error:
        raise InputError(
            f"{path} holds a {kind}, but not this run's ({error}); run the survey again"
        ) from error
