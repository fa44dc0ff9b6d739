"""Open what `save` wrote, and other tools' topics."""

from pathlib import Path
from typing import Any

from torchmep.core.errors import InputError
from torchmep.core.files import FilePath
from torchmep.core.storage import Record, read_record
from torchmep.corpus.files import locate
from torchmep.models.protocol import Model
from torchmep.models.registry import DEFAULT_FAMILY, family_of_kind, model_class
from torchmep.models.saving import model_from
from torchmep.models.topic.config import ModelConfig
from torchmep.models.topic.importers.topic_files import read_topics, refuse_pickle
from torchmep.models.topic.merged import MergedModel
from torchmep.paths.connection import Connection


def load(
    path: FilePath,
    *,
    model: type[Model] | Model | None = None,
    alpha: float = ModelConfig.alpha,
    eta: float = ModelConfig.eta,
) -> Any:
    """A saved model or connection, a file of MALLET's, or a table of topics × words, on the CPU.

    Args:
        path: The file. It never chooses code to run.
        model: Your own class, if the file holds one. If it has submodules or functions, which no file holds,
            give an instance of the right shape instead; it stays untouched.
        alpha: For a table, which has no priors of its own.
        eta: Likewise.

    Example:
        >>> model.save("model.safetensors")
        >>> torchmep.load("model.safetensors").top_words() == model.top_words()
        True
    """
    source = locate(path)
    if source.is_dir():
        raise InputError(f"{source} is a folder; name a file in it, such as model.safetensors")
    with source.open("rb") as file:
        start = file.read(10)
    if start[7:9] != b"\0{":  # safetensors: the header's length, then JSON
        refuse_pickle(source, start)
        if source.suffix.lower() != ".safetensors":
            return model_class(DEFAULT_FAMILY).from_foreign(read_topics(source, alpha, eta))
    kind, record = read_record(source)
    if kind == "connection":
        return Connection.from_record(
            record, model_from(record["model"], _class_of(record["model_kind"], model, source))
        )
    return model_in(kind, record, model, source)


def model_in(kind: str, record: Record, named: Any, path: Path) -> Any:
    if kind != MergedModel.kind:
        return model_from(record, _class_of(kind, named, path))
    merged = MergedModel(model_in(record["unmerged_kind"], record["unmerged"], named, path), record["groups"])
    merged.given_names = tuple(record["$names"])
    return merged


def _class_of(kind: str, named: Any, path: Path) -> Any:
    if named is not None:
        if getattr(named, "kind", None) != kind:
            raise InputError(
                f"{path} holds a model of the kind {kind.removeprefix('own ')!r}, not the one that was named"
            )
        return named
    if family := family_of_kind(kind):
        return model_class(family)
    if kind == "checkpoint":
        raise InputError(f"{path} holds a checkpoint, not a model or a path")
    raise InputError(
        f"{path} holds a model of the kind {kind.removeprefix('own ')!r}, and a file never chooses code to run; "
        "name its class, with model= in Python or model._target_ on the command line"
    )
