from dataclasses import replace

import numpy as np
import pytest
import torch

import torchmep
from tests.helpers import relabelled, same_parameters
from torchmep import InputError, LDAVariational, StringConfig, SVIConfig
from torchmep.core.threads import using_threads
from torchmep.trainers import gauge


@pytest.fixture(scope="module")
def too_few(corpus):
    """Two optima with three topics for the true six, which group them differently."""
    fits = [torchmep.fit(corpus, 3, seed=seed) for seed in range(4)]
    return fits[0], min(
        fits, key=lambda fit: np.trace(fits[0].as_topics().overlaps(torchmep.align(fits[0], fit).as_topics()))
    )


def test_spare_topics_give_a_flat_path(link, corpus):
    assert (link.verdict, link.certified, link.converged) == ("flat", True, True)
    assert link.observations == corpus.tokens
    assert 0 <= link.barrier_seen <= link.barrier <= link.barrier_seen + 1e-4 * corpus.tokens
    assert link.barrier <= 1e-3 * corpus.tokens
    assert link.barrier < link.line_barrier
    assert link.end_elbos == tuple(link.path.elbos(corpus)[[0, -1]])


def test_too_few_topics_give_a_barrier(too_few, corpus, device):
    link = torchmep.connect(too_few[0].copy().to(device), too_few[1], corpus)
    assert (link.verdict, link.converged) == ("barrier", True)
    assert 0.005 < link.barrier_seen / corpus.tokens < link.line_barrier / corpus.tokens


def test_the_pass_of_lda_is_a_fixed_point_with_one_way_up(too_few, corpus):
    link = torchmep.connect(*too_few, corpus)
    assert link.saddle_converged
    stepped = link.saddle.copy()
    stepped.step(corpus)
    assert stepped.shift(link.saddle) < 5e-4
    assert link.saddle_curvatures[0] > 0 > link.saddle_curvatures[1]
    assert min(link.end_elbos) - link.saddle_elbo == pytest.approx(link.barrier, rel=0.1)


def test_the_fits_given_stay_untouched(corpus, fits):
    copies = [fit.copy() for fit in fits]
    link = torchmep.connect(*fits, corpus)
    assert all(map(same_parameters, fits, copies))
    moved = (link.path.beads[0].lam - fits[0].lam).abs().sum().item() / (2 * corpus.tokens)
    assert link.end_shifts[0] == pytest.approx(moved, rel=1e-3)


def test_a_relabelled_copy_is_the_same_optimum(corpus, fits):
    shuffled = relabelled(fits[0], corpus, np.random.default_rng(0).permutation(10))
    link = torchmep.connect(fits[0], shuffled, corpus)
    assert (link.verdict, link.iterations) == ("same_optimum", 0)
    assert link.barrier < 1e-4 * corpus.tokens
    assert torchmep.connect(fits[0], shuffled, corpus, string=StringConfig(align=False)).line_barrier > 1000


@pytest.mark.parametrize(
    "settings", [{"iterations": 3}, {"relax_updates": 5}, {"iterations": 3, "schedule": "fixed"}]
)
def test_a_run_cut_short_is_inconclusive_and_names_the_setting(too_few, corpus, settings):
    link = torchmep.connect(*too_few, corpus, string=StringConfig(**settings))
    assert (link.verdict, link.converged) == ("inconclusive", False)
    assert f"string.{next(iter(settings))}" in link.reason


def test_too_few_beads_are_inconclusive(too_few, corpus):
    link = torchmep.connect(*too_few, corpus, string=StringConfig(beads=3, max_beads=3))
    assert link.verdict == "inconclusive"
    assert "string.max_beads" in link.reason


def test_an_end_with_twin_topics_is_not_taken_for_an_optimum(corpus):
    single = torchmep.fit(corpus, 1)
    twins = LDAVariational(single.lam.repeat(2, 1) / 2 + 0.05).for_corpus(corpus)
    for _ in range(20):
        twins.step(corpus)
    assert torch.equal(twins.lam[0], twins.lam[1])  # updates alone never part them
    link = torchmep.connect(twins, torchmep.fit(corpus, 2), corpus)
    assert link.end_elbos[0] > twins.value(corpus) + 0.1 * corpus.tokens
    assert link.end_shifts[0] > 0.1


def test_a_fixed_string_spends_exactly_its_budget(too_few, corpus):
    link = torchmep.connect(*too_few, corpus, string=StringConfig(schedule="fixed", beads=9, iterations=73))
    assert (len(link.path), link.iterations, link.bead_updates) == (9, 73, 7 * 73)


def test_the_papers_ends_are_no_optima_on_held_out_documents(corpus):
    train, heldout = corpus.split(0.2)
    a, b = (torchmep.fit(train, 8, seed=seed, svi=SVIConfig(start="random")) for seed in (0, 1))
    paper = StringConfig(schedule="converge", relax=False, align=False, metric="euclidean")
    link = torchmep.connect(a, b, heldout, string=paper)
    assert link.verdict == "inconclusive"
    assert "not optima" in link.reason
    assert len(link.path) == 15
    assert torch.equal(link.path.beads[0].lam, a.lam)
    assert torch.equal(link.path.beads[-1].lam, b.lam)


def test_a_better_optimum_under_an_inner_bead_is_offered(corpus):
    poor = SVIConfig(start="random", passes=2)
    link = torchmep.connect(*(torchmep.fit(corpus, 10, seed=seed, svi=poor) for seed in (0, 1)), corpus)
    assert link.better.value(corpus) == pytest.approx(max(link.end_elbos) + link.better_gain)
    assert link.better_gain > 1e-4 * corpus.tokens
    assert "better optimum" in str(link)


def test_only_the_user_chooses_a_sample_and_then_no_model_is_offered(corpus, fits):
    link = torchmep.connect(*fits, corpus, string=StringConfig(sample=100))
    assert (link.sampled, link.better, len(link.path.beads[0].gamma)) == (True, None, 100)
    assert "sample of 100 of the 300" in str(link)


def test_a_dip_that_the_sketch_misses_is_found_by_the_proof_and_refined(corpus, fits, monkeypatch):
    real, calls = gauge.sketch, []

    def blind_at_first(*arguments):
        calls.append(profile := real(*arguments))
        return profile if len(calls) > 1 else replace(profile, floor=profile.floor + 1e6)

    monkeypatch.setattr(gauge, "sketch", blind_at_first)
    link = torchmep.connect(*fits, corpus, string=StringConfig(better=False))
    assert calls[0].barrier(min(link.end_elbos)) > link.flat_level
    assert link.verdict == "flat"
    assert link.barrier <= min(link.flat_level, link.barrier_seen + 1e-4 * corpus.tokens)


def test_the_relaxed_ends_are_optima(link, corpus):
    for end, height in zip(
        (link.path.models[0].copy(), link.path.models[-1].copy()), link.end_elbos, strict=True
    ):
        for _ in range(50):
            end.step(corpus)
        assert end.value(corpus) - height < 1e-5 * corpus.tokens


def test_threads_do_not_change_the_result(too_few, corpus):
    links = []
    for threads in 1, 3:
        with using_threads(threads):
            links.append(torchmep.connect(*too_few, corpus))
    assert links[0].scalars() == links[1].scalars()


def test_bad_ends_and_settings_are_refused(corpus, fits, too_few):
    with pytest.raises(InputError, match="10 and 3 topics"):
        torchmep.connect(fits[0], too_few[0], corpus)
    with pytest.raises(InputError, match="needs a Corpus"):
        torchmep.connect(*fits)
    with pytest.raises(InputError, match="beads"):
        StringConfig(beads=2)
