"""The settings that Python and Hydra share, with their defaults. A family keeps its own. Imports no torch."""

from torchmep.config.data import GENERATOR_KEYS as GENERATOR_KEYS
from torchmep.config.data import DataConfig as DataConfig
from torchmep.config.report import ReportConfig as ReportConfig
from torchmep.config.string import MAX_BEADS as MAX_BEADS
from torchmep.config.string import METRICS as METRICS
from torchmep.config.string import StringConfig as StringConfig
from torchmep.config.svi import SVIConfig as SVIConfig

MAX_TOPICS = 10_000
RUNS, MAX_RUNS = 10, 1000  # of a survey
SIMILAR = 0.6  # two topics are the same from this similarity on, by default
DUPLICATE = 0.85  # and from this one on, two topics of one model are one
STARTS = 30  # of a convexity check
PRIOR_RANGE = (1e-8, 1e4)


def run_seeds(seed: int, runs: int) -> range:
    """Those of a survey's fits. No two values of `seed` share one."""
    return range(seed * MAX_RUNS, seed * MAX_RUNS + runs)
