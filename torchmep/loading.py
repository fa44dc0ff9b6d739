"""Open what `save` wrote, and other tools' topics."""

from pathlib import Path

from torchmep.config import ModelConfig
from torchmep.corpus.files import locate
from torchmep.errors import InputError
from torchmep.files import FilePath
from torchmep.models.lda.model import LDAVariational
from torchmep.models.lda.topic_files import read_topics, refuse_pickle
from torchmep.models.mean_field.model import MeanFieldVariational
from torchmep.models.mixture.conjugate import GaussianMixtureVariational
from torchmep.models.mixture.corrected import CorrectedMixture
from torchmep.models.protocol import Model
from torchmep.paths.connection import Connection
from torchmep.storage import Record, read_record

_MODELS: dict[str, type[Model]] = {
    model.kind: model
    for model in (LDAVariational, GaussianMixtureVariational, CorrectedMixture, MeanFieldVariational)
}


def load(
    path: FilePath, *, alpha: float = ModelConfig.alpha, eta: float = ModelConfig.eta
) -> Model | Connection:
    """A saved model or connection, MALLET's state file, or a table of topics × words, on the CPU.

    Only a table, which has no priors of its own, takes `alpha` and `eta`.
    """
    source = locate(path)
    if source.is_dir():
        raise InputError(f"{source} is a folder; name a file in it, such as model.safetensors")
    with source.open("rb") as file:
        start = file.read(10)
    if start[7:9] == b"\0{":  # safetensors: the header's length, then JSON
        return _saved(source)
    refuse_pickle(source, start)
    if source.suffix.lower() == ".safetensors":
        return _saved(source)
    return LDAVariational.from_foreign(read_topics(source, alpha, eta))


def _saved(path: Path) -> Model | Connection:
    kind, record = read_record(path)

    def model(kind: str, record: Record) -> Model:
        if kind not in _MODELS:
            raise InputError(f"{path} holds a {kind}, not a model or a path")
        return _MODELS[kind].from_record(record)

    if kind == "connection":
        return Connection.from_record(record, model(record["model_kind"], record["model"]))
    return model(kind, record)
