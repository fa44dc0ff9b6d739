"""Fast LDA, and paths between its optima with a proved bound on the ELBO barrier.

Names load on first use, so that help and errors in settings need no torch.
"""

from importlib import import_module
from typing import Any

_NAMES = {
    "api": ["align", "connect", "fit"],
    "config": ["ModelConfig", "StringConfig", "SVIConfig"],
    "corpus": ["Corpus", "state_of_the_union", "synthetic"],
    "errors": ["InputError"],
    "estimator": ["LDA"],
    "loading": ["load"],
    "models.lda.model": ["LDAVariational"],
    "models.protocol": ["Model"],
    "paths.profile": ["Profile"],
    "paths.connection": ["Connection"],
    "paths.string_path": ["StringPath"],
    "reports.progress": ["ProgressBars"],
    "reports.tensorboard": ["TensorBoardLogger"],
    "trainers.checkpoint": ["Checkpoint"],
    "trainers.string": ["StringTrainer"],
    "trainers.svi": ["SVITrainer"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_HOMES.keys() - {"LDA"})  # `import *` must work without scikit-learn


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("torchmep")
    if name not in _HOMES:
        raise AttributeError(f"module 'torchmep' has no attribute {name!r}")
    return getattr(import_module(f"torchmep.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
