from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import arrays, best_factors, best_phi, random_corpus, random_model, textbook_elbo
from torchmep import StringPath
from torchmep.paths.bound import certify


def dense_elbos(path, profile, corpus, samples):
    """(pieces, samples): the ELBO on the straight lines in φ between the profile's nodes."""
    counts, priors = corpus.counts.toarray(), (path.beads[0].alpha, path.beads[0].eta)
    phis = [best_phi(*arrays(path.at(position))) for position in profile.position]
    lines = [[(1 - t) * a + t * b for t in np.linspace(0, 1, samples)] for a, b in pairwise(phis)]
    return np.array(
        [
            [textbook_elbo(counts, *best_factors(counts, phi, *priors), phi, *priors) for phi in line]
            for line in lines
        ]
    )


@given(
    st.integers(0, 10_000),
    st.integers(2, 4),
    st.sampled_from([1e-4, 0.02, 0.3, 2.0]),
    st.sampled_from([0.01, 1e3]),
)
def test_the_floor_is_never_above_the_densely_sampled_elbo(seed, topics, prior, tolerance):
    corpus = random_corpus(seed, documents=4, words=6, rate=1.5)
    ends = [random_model(corpus, topics, seed + end, prior, prior) for end in (0, 1)]
    for end in ends * 10:
        end.step(corpus)
    path = StringPath.between(*ends, beads=3)
    profile = certify(path, corpus, tolerance)
    dense = dense_elbos(path, profile, corpus, 41)
    assert (profile.floor <= dense.min(1) + 1e-8).all()
    np.testing.assert_allclose(profile.elbo[:-1], dense[:, 0], atol=1e-7)
    assert profile.floor.min() >= profile.elbo.min() - tolerance - 1e-9


def test_a_real_connections_bound_can_be_checked_again(link, corpus):
    lowest = int(link.profile.floor.argmin())
    piece = type(link.profile)(link.profile.position[lowest : lowest + 2], None, None, None)
    dense = dense_elbos(link.path, piece, corpus, 9)
    assert min(link.end_elbos) - dense.min() <= link.barrier + 1e-6
    assert dense[0, 0] == pytest.approx(link.profile.elbo[lowest], abs=1e-5)


def test_the_profile_runs_above_the_polyline(link, corpus):
    on_polyline = [link.path.at(position).value(corpus) for position in link.profile.position]
    assert (link.profile.elbo >= np.array(on_polyline) - 1e-6).all()
    assert (np.diff(link.profile.arc_length) >= 0).all()
    assert link.profile.arc_length[[0, -1]].tolist() == [0, 1]
