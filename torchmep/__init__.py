"""Fast LDA, and paths between its optima with a proved bound on the ELBO barrier.

Names load on first use, so that help and errors in settings need no torch.
"""

from importlib import import_module
from typing import Any

_NAMES = {
    "analysis.changes": ["path_changes"],
    "analysis.coherence": ["coherence"],
    "analysis.convexity": ["Convexity"],
    "analysis.survey": ["Survey"],
    "api": ["align", "connect", "convexity", "fit", "fit_mean_field", "fit_mixture", "survey"],
    "config": ["Correction", "MixturePrior", "ModelConfig", "StringConfig", "SVIConfig"],
    "corpus": ["Corpus", "state_of_the_union", "synthetic"],
    "corpus.points": ["Points", "three_clusters"],
    "corpus.store.preparing": ["prepare"],
    "errors": ["InputError"],
    "estimator": ["LDA"],
    "loading": ["load"],
    "models.function": ["FunctionModel"],
    "models.lda.model": ["LDAVariational"],
    "models.mean_field.grid": ["solve_mean_field"],
    "models.mean_field.model": ["MeanFieldVariational"],
    "models.mean_field.target": ["Target"],
    "models.mixture.conjugate": ["GaussianMixtureVariational"],
    "models.mixture.corrected": ["CorrectedMixture"],
    "models.protocol": ["Model"],
    "paths.profile": ["Profile"],
    "paths.connection": ["Connection"],
    "paths.string_path": ["StringPath"],
    "reports.page": ["write_report"],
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
