"""One update of the Gaussian mixture, beside scikit-learn's `BayesianGaussianMixture`, on one thread.

scikit-learn's update is its E-step and M-step alone, without the bound that its `fit` also computes.
"""

from functools import partial

import numpy as np
from common import print_header, print_row, timed, use_threads
from sklearn.mixture import BayesianGaussianMixture

import torchmep


def peer_update(peer: BayesianGaussianMixture, points: np.ndarray) -> None:
    peer._m_step(points, peer._e_step(points)[1])


def main() -> None:
    use_threads(1)
    print_header("Points", "Dimensions", "Components", "torchmep (ms)", "scikit-learn (ms)", "Times as fast")
    random = np.random.default_rng(0)
    for size in 1_000, 1_000_000:
        for dimensions, components in (2, 3), (4, 5), (10, 10):
            labels = random.integers(components, size=size)
            points = random.normal(0, 3, (components, dimensions))[labels] + random.normal(
                size=(size, dimensions)
            )
            model = torchmep.GaussianMixtureVariational(points, labels)
            peer = BayesianGaussianMixture(
                n_components=components,
                weight_concentration_prior_type="dirichlet_distribution",
                tol=1e9,
                random_state=0,
            ).fit(points[:1000])
            model.step(points)
            ours, theirs = (
                timed(work, budget=1)[0]
                for work in (partial(model.step, points), partial(peer_update, peer, points))
            )
            print_row(
                f"{size:,}",
                dimensions,
                components,
                f"{ours * 1e3:.3g}",
                f"{theirs * 1e3:.4g}",
                f"{theirs / ours:.1f}",
            )


if __name__ == "__main__":
    main()
