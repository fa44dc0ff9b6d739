from dataclasses import replace

import gensim
import numpy as np
import pytest
import torch

import torchmep
from torchmep import Corpus, InputError, LDAVariational, StringConfig
from torchmep.analysis.chances import Voters
from torchmep.paths.graph import Link, best_chains


@pytest.fixture(scope="module")
def parts(corpus):
    return corpus.split(0.2)


@pytest.fixture(scope="module")
def survey(parts):
    return torchmep.survey(parts[0], 8, runs=4, heldout=parts[1])


def test_planted_topics_are_stable_and_spare_ones_are_not(survey, corpus):
    planted = (np.sqrt(corpus.true_topics) @ np.sqrt(survey.recommended.word_probabilities()).T).argmax(1)
    assert {row.topic for row in survey.stability if row.status == "stable"} == set(planted)


def test_the_consensus_is_scored_and_sets_the_topic_numbers(survey, parts):
    land = survey.landscape
    others = [*survey.models, *land.optima]
    assert survey.perplexity == survey.recommended.perplexity(parts[1])
    assert survey.perplexity <= 1.005 * min(model.perplexity(parts[1]) for model in others)
    assert [run.recipe.seed for run in survey.models] == [0, 1, 2, 3]
    for model in others:
        is_alive = survey.recommended.topic_shares() > 0.05
        assert (model.matching(survey.recommended) == range(8))[is_alive].all()
    for link, changes in zip(land.links, land.changes, strict=True):
        np.testing.assert_allclose(changes.shares[0], land.optima[link.optima[0]].topic_shares(), atol=1e-6)


def test_flat_links_make_every_pair_flat(survey, parts):
    assert survey.barriers.shape == (4, 4)
    assert 0 < survey.barriers.max() <= 1e-3 * parts[0].tokens
    assert "flat paths join them all" in str(survey)


def test_equal_fits_are_one_optimum(fits, corpus):
    survey = torchmep.survey(corpus, fits=[fits[0], fits[1], torchmep.align(fits[1], fits[0])])
    assert sorted(filter(None, survey.landscape.runs)) == [[0, 2], [1]]
    assert survey.barriers[0, 2] == 0


def test_a_barrier_makes_it_try_other_pairs(corpus):
    survey = torchmep.survey(
        corpus,
        fits=[torchmep.fit(corpus, 3, seed=seed) for seed in range(4)],
        string=StringConfig(beads=7, better=False),
    )
    assert len(survey.landscape.links) > len(survey.landscape.tree) == len(survey.landscape.optima) - 1
    assert "no flat path" in str(survey)


def test_best_chains_equal_brute_force():
    random = np.random.default_rng(0)
    elbos, floors = np.sort(random.random(6))[::-1], np.full((6, 6), -np.inf)
    links = []
    for a, b in [(0, 1), (0, 2), (1, 2), (2, 3), (1, 4), (3, 4), (0, 5), (4, 5)]:
        links.append(Link((a, b), {"end_elbos": elbos[[a, b]], "barrier": random.random()}, None, None))
        floors[a, b] = floors[b, a] = elbos[b] - links[-1].figures["barrier"]
    np.fill_diagonal(floors, elbos)
    for via in range(6):
        floors = np.maximum(floors, np.minimum.outer(floors[:, via], floors[via]))
    np.testing.assert_allclose(best_chains(elbos, links)[0], np.minimum.outer(elbos, elbos) - floors)


def test_a_trade_names_its_topics_words_and_place():
    corpus = Corpus.from_counts(np.array([[10, 0, 0], [0, 10, 0], [0, 0, 10]]), ["left", "mover", "right"])
    ends = [
        LDAVariational(np.add(lam, 0.1), vocabulary=corpus.vocabulary)
        for lam in ([[10, 10, 0], [0, 0, 10]], [[10, 0, 0], [0, 10, 10]])
    ]
    changes = torchmep.path_changes(
        torchmep.connect(*ends, corpus, string=StringConfig(align=False, iterations=0))
    )
    (trade,) = changes.trades
    assert (trade.source, trade.target, trade.words) == (0, 1, ["mover"])
    assert (trade.share, trade.middle) == pytest.approx((1 / 3, 0.5), abs=0.04)
    assert changes.main_topic_changed[[0, -1]].tolist() == [0, 1 / 3]


def test_coherence_equals_gensims_and_is_never_nan(corpus, fits):
    texts = [[corpus.vocabulary[word] for word in row.indices] for row in corpus.counts]
    largest = fits[0].topic_shares().argsort()[-6:]  # their words all meet, so gensim's smoothing is idle
    topics = [fits[0].top_words()[topic] for topic in largest]
    settings = {
        "dictionary": gensim.corpora.Dictionary(texts),
        "coherence": "c_npmi",
        "window_size": 1000,
        "processes": 1,
    }
    peer = gensim.models.CoherenceModel(topics=topics, texts=texts, **settings)
    np.testing.assert_allclose(
        torchmep.coherence(fits[0], corpus)[largest], peer.get_coherence_per_topic(), atol=1e-6
    )
    assert np.isfinite(torchmep.coherence(fits[0], corpus.take([0]))).all()


def test_a_survey_resumes_from_its_folder(survey, parts, tmp_path):
    def stop(event):
        if getattr(event, "stage", "").startswith("runs"):
            raise KeyboardInterrupt

    settings = {"runs": 4, "heldout": parts[1], "checkpoint": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        torchmep.survey(parts[0], 8, callbacks=[stop], **settings)
    resumed = torchmep.survey(parts[0], 8, **settings)
    assert resumed.stability == survey.stability
    np.testing.assert_array_equal(resumed.barriers, survey.barriers)
    with pytest.raises(InputError, match="resume"):
        torchmep.survey(parts[0], 9, **settings)


def test_another_tools_fits_must_be_imported_first(corpus):
    with pytest.raises(torchmep.InputError, match="from_sklearn"):
        torchmep.survey(corpus, fits=[object(), object()])


def test_labels_pass_over_the_words_that_topics_share():
    lam = np.array([[50, 40, 30, 30, 30, 1, 1, 1], [50, 40, 1, 1, 1, 30, 30, 30]]) + 0.1
    assert LDAVariational(lam, vocabulary=list("xyabcdef")).as_topics().labels() == ["a b c", "d e f"]


def test_a_merged_topic_is_judged_by_the_chains():
    """Here every chain cuts the sum of topics 0 and 1 in some other way, and has lost topics 2 and 3."""
    survey = torchmep.survey(torchmep.synthetic(200, 200, 5, 40), 5, runs=2, paths=False)
    mine, generator, chains = survey.recommended.as_topics(), torch.Generator().manual_seed(0), []
    for _ in range(6):
        counts, sides = mine.counts.clone(), torch.rand(200, generator=generator) < 0.5
        counts[:2] = counts[:2].sum(0) * torch.stack([sides, ~sides])
        counts[2:4] = counts[2:4, torch.randperm(200, generator=generator)]
        chains.append(replace(mine, counts=counts))
    survey = replace(survey, chances=replace(survey.chances, voters=Voters(chains, chains, chains, True)))
    whole, lost, alone = survey.renamed({1: "whole"}).merged([0, 1], [2, 3]).stability
    assert (whole.label, whole.status, whole.repeats) == ("whole", "stable", 1)
    assert whole.share == pytest.approx(mine.shares()[:2].sum())
    assert (lost.status, lost.repeats) == ("unstable", 0)
    assert alone == replace(survey.stability[4], topic=2)
