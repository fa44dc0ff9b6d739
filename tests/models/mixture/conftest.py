import numpy as np
import pytest

import torchmep


@pytest.fixture(scope="session")
def three():
    """The points, and their two optima with two components."""
    points, prior = torchmep.three_clusters(), torchmep.MixturePrior(mean_precision=0.01, covariance=1)
    starts = ((np.arange(100) >= split).astype(int) for split in (40, 70))
    return points, *(torchmep.fit_mixture(points, 2, prior=prior, start=start) for start in starts)
