"""A report's sections, in order. Imports no torch, so a command can claim its files' names before it starts."""

import sys
from importlib.metadata import version

_PROFILE, _CHANGES = "profile.png profile.csv line.csv", "trades.csv path_topics.csv"
_EFFECTS = "effects.csv effects.png effects.pdf curves.csv curves.png curves.pdf"
_EFFECTS += "".join(f" curves_{number}.png curves_{number}.pdf" for number in range(2, 10))
# Each section's class in `sections/`, and the files that it may give to each command.
SECTIONS: dict[str, dict[str, str]] = {
    "findings:Findings": {},
    "topics:TopicList": dict.fromkeys(["fit", "connect", "survey", "transform"], "topics.csv"),
    "neighbours:Neighbours": {"survey": "map.png"},
    "groups:Groups": dict.fromkeys(["fit", "survey"], "groups.csv groups.png groups.pdf"),
    "effects:EffectFigures": dict.fromkeys(["fit", "survey"], _EFFECTS),
    "stability:Stability": {"survey": "stability.csv stability.png duplicates.csv"},
    "sizes:Sizes": {"survey": "sizes.csv splits.csv sizes.png splits.png"},
    "path:PathWalk": {
        "connect": f"{_PROFILE} {_CHANGES}",
        "survey": f"profile.png {_CHANGES}",
        "convexity": _PROFILE,
    },
    "landscape:BarrierTree": {"survey": "barriers.csv tree.png"},
    "family:FamilyViews": {
        "fit": "model.png components.csv points.csv",
        "connect": "ends.png",
        "convexity": "optima.png ends.png",
    },
    "optima:OptimaFound": {"convexity": "optima.csv convexity.png"},
    "documents:TypicalDocuments": dict.fromkeys(["fit", "survey", "transform"], "documents.csv"),
    "methods:Methods": {},
}
_OTHER_FILES = {
    "fit": "report.html model.safetensors",
    "connect": "report.html path.safetensors better.safetensors",
    "survey": "report.html model.safetensors survey.safetensors fits",
    "convexity": "model.safetensors path.safetensors",
    "compare": "compare.csv",
    "transform": "report.html",
}


def file_names(command: str) -> list[str]:
    names = [name for files in (_OTHER_FILES, *SECTIONS.values()) for name in files.get(command, "").split()]
    return names + [svg_twin(name) for name in names if name.endswith(".png")]


def svg_twin(name: str) -> str:
    """Beside a picture whose names need fonts that this computer may lack."""
    return f"{name.removesuffix('.png')}.svg"


def versions() -> dict[str, str]:
    """For `result.json`."""
    packages = {name: version(name) for name in ("torchmep", "torch", "numpy", "numba")}
    return packages | {"python": sys.version.split()[0]}
