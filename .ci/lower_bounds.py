"""Put every dependency at the lower bound in pyproject.toml, and run a quick part of the tests.

It changes the Python environment that runs it. Dependencies named as arguments keep their versions.
"""

import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

DEVELOPERS_EXTRAS = ("test", "docs", "dev")
QUICK_TESTS = [
    "tests/analysis/test_effects.py",
    "tests/backends/test_chains.py",
    "tests/backends/test_expected_counts.py",
    "tests/core",
    "tests/corpus",
    "tests/released",
    "tests/reports",
    "tests/cli/test_commands.py",
    "tests/test_estimator.py",
]


def pinned(requirement: Requirement) -> str:
    bounds = [bound.version for bound in requirement.specifier if bound.operator in (">=", "==", "~=")]
    if not bounds:
        sys.exit(f"{requirement.name} has no lower bound in pyproject.toml")
    return f"{requirement.name}=={bounds[0]}" + (f"; {requirement.marker}" if requirement.marker else "")


def never_imported(requirements: list[Requirement]) -> list[str]:
    imported = {
        canonicalize_name(name)
        for package, names in packages_distributions().items()
        if package in sys.modules
        for name in names
    }
    return [
        requirement.name
        for requirement in requirements
        if canonicalize_name(requirement.name) not in imported
        and (not requirement.marker or requirement.marker.evaluate())
    ]


def main(kept: list[str]) -> None:
    project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
    required = list(map(Requirement, project["dependencies"]))
    extras = project["optional-dependencies"]
    optional = [
        Requirement(line) for name in extras if name not in DEVELOPERS_EXTRAS for line in extras[name]
    ]
    pins = [pinned(each) for each in required + optional if each.name not in (*kept, project["name"])]
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *pins], check=True)
    if status := pytest.main(["--quiet", "--disable-warnings", *QUICK_TESTS]):
        sys.exit(status)
    if untried := never_imported(required):
        sys.exit(f"no quick test imports {', '.join(untried)}; add one to QUICK_TESTS in {__file__}")


if __name__ == "__main__":
    main(sys.argv[1:])
