"""Open what `save` wrote."""

from torchmep.config import ModelConfig
from torchmep.errors import InputError
from torchmep.files import FilePath
from torchmep.models.lda.model import LDAVariational
from torchmep.models.protocol import Model
from torchmep.paths.connection import Connection
from torchmep.storage import Record, read_record

_MODELS: dict[str, type[Model]] = {model.kind: model for model in (LDAVariational,)}


def load(path: FilePath) -> Model | Connection:
    """The model or the connection in a safetensors file, on the CPU."""
    kind, record = read_record(path)

    def model(kind: str, record: Record) -> Model:
        if kind not in _MODELS:
            raise InputError(f"{path} holds a {kind}, not a model or a path")
        return _MODELS[kind].from_record(record)

    if kind == "connection":
        return Connection.from_record(record, model(record["model_kind"], record["model"]))
    return model(kind, record)


def load_topics(path: FilePath, priors: ModelConfig) -> LDAVariational:
    model = load(path)
    assert isinstance(model, LDAVariational)
    return model
