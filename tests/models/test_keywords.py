import numpy as np
import pytest
import torch
from scipy import sparse, special

import torchmep
from torchmep import Corpus, InputError, SVIConfig

WORDS = [f"w{number}" for number in range(300)]


@pytest.fixture(scope="module")
def planted():
    """Six topics, of which the first has 2% of the text. Returns the corpus, the true proportions and keywords."""
    random = np.random.default_rng(0)
    topics = 0.7 * random.dirichlet([0.05] * 300, 6) + 0.3 * random.dirichlet([0.5] * 300)
    shares = np.array([0.02, *[0.196] * 5])
    proportions = random.dirichlet(0.5 * shares, 600)
    corpus = Corpus.from_counts(sparse.csr_matrix(random.multinomial(50, proportions @ topics)), WORDS)
    telling = np.argsort(-(topics**2) / (shares @ topics))[:, :4]
    return corpus, proportions, [[WORDS[word] for word in row] for row in telling]


def correlation(model, corpus, topic, truth):
    return np.corrcoef(model.transform(corpus)[:, topic], truth)[0, 1]


@pytest.mark.parametrize(
    "how", [{}, {"model": "poisson"}, {"svi": SVIConfig(start="random", passes=20)}], ids=str
)
def test_named_topics_come_first_and_are_what_was_asked_for(planted, how):
    corpus, proportions, words = planted
    model = torchmep.fit(corpus, 6, keywords={"late": words[4], "early": words[1]}, **how)
    assert model.names[:2] == ["late", "early"]
    assert (
        min(correlation(model, corpus, topic, proportions[:, true]) for topic, true in enumerate((4, 1)))
        > 0.9
    )
    assert float(model.expected_counts().sum()) == pytest.approx(corpus.tokens, rel=0.05)


def test_a_rare_category_stays_itself_when_topics_are_too_few(planted):
    corpus, proportions, words = planted
    model = torchmep.fit(corpus, 4, keywords={"rare": words[0]})
    assert model.names[0] == "rare"
    assert correlation(model, corpus, 0, proportions[:, 0]) > 0.9
    assert model.topic_shares()[0] < 0.05


def test_spare_topics_do_not_take_a_named_topics_words(planted):
    corpus, proportions, words = planted
    for seed in range(4):
        model = torchmep.fit(corpus, 9, keywords={"early": words[1]}, seed=seed)
        assert correlation(model, corpus, 0, proportions[:, 1]) > 0.9


def test_the_elbo_is_that_of_the_boosted_prior(planted):
    corpus, _, words = planted
    corpus = corpus.take(range(60))
    model = torchmep.fit(corpus, 3, keywords={"one": words[1]}).double()
    eta = np.full((3, 300), model.eta)
    for word, amount in model.keywords.topics[0].boosts.items():
        eta[0, WORDS.index(word)] += amount
    logs, expected = [], 0
    for shapes, prior in (model.lam, eta), (model.gamma, np.full((60, 3), model.alpha)):
        shapes = shapes.detach().numpy()
        logs.append(special.digamma(shapes) - special.digamma(shapes.sum(1, keepdims=True)))
        expected += ((prior - shapes) * logs[-1] + special.gammaln(shapes) - special.gammaln(prior)).sum()
        expected += (special.gammaln(prior.sum(1)) - special.gammaln(shapes.sum(1))).sum()
    expected += (corpus.counts.toarray() * np.log(np.exp(logs[1]) @ np.exp(logs[0]))).sum()
    assert model.value(corpus) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("family", ["lda", "poisson"])
def test_the_proof_holds_and_named_topics_stay_in_place(planted, family, tmp_path):
    corpus, _, words = planted
    corpus, keywords = corpus.take(range(200)), {"one": words[1], "two": words[2]}
    a, b = (torchmep.fit(corpus, 4, model=family, keywords=keywords, seed=seed) for seed in (0, 1))
    torchmep.check_model(a, corpus)
    link = torchmep.connect(a, b.relabelled([3, 1, 2, 0]), corpus)
    link.save(tmp_path / "path.safetensors")
    ends = [link.path.models[end] for end in (0, -1)]
    lowest = min(end.value(corpus) for end in ends) - link.barrier
    assert link.certified
    assert all(link.certified_at(at).value(corpus) >= lowest - 1e-2 for at in np.linspace(0, 1, 7))
    assert torchmep.load(tmp_path / "path.safetensors").path.models[-1].names[:2] == ["one", "two"]
    with pytest.raises(InputError, match="different named topics"):
        torchmep.connect(a, torchmep.fit(corpus, 4, model=family), corpus)


def test_noise_earns_no_name_and_missing_words_are_told(planted):
    corpus, _, words = planted
    keywords = {"real": [*words[1], "absent"], "mixed": [row[0] for row in words[2:]], "none": ["nowhere"]}
    with pytest.warns(UserWarning) as told:
        model = torchmep.fit(corpus, 8, keywords=keywords)
    assert model.names[:3] == ["real", "mixed (unsupported)", "none (unsupported)"]
    assert "absent (real); nowhere (none)" in str(told[0].message)

    random = np.random.default_rng(1)
    noise = Corpus.from_counts(
        sparse.csr_matrix(random.multinomial(20, random.dirichlet([1] * 300), 500)), WORDS
    )
    with pytest.warns(UserWarning, match="does not support"):
        survey = torchmep.survey(
            noise,
            5,
            keywords={f"n{size}": WORDS[10 * size :][:size] for size in (1, 2, 5)},
            runs=2,
            paths=False,
        )
    assert [row.status for row in survey.stability[:3]] == ["unsupported"] * 3


def test_a_survey_keeps_the_names_on_every_run(planted):
    corpus, proportions, words = planted
    survey = torchmep.survey(corpus, 5, keywords={"rare": words[0], "three": words[3]}, runs=2)
    assert [(row.label, row.status) for row in survey.stability[:2]] == [
        ("rare", "stable"),
        ("three", "stable"),
    ]
    for model in survey.recommended, *survey.models, *survey.landscape.optima:
        assert model.names[:2] == ["rare", "three"]
        assert correlation(model, corpus, 1, proportions[:, 3]) > 0.9


def test_a_saved_model_keeps_its_prior(planted, tmp_path):
    corpus, _, words = planted
    model = torchmep.fit(corpus, 6, keywords={"one": [f"{words[1][0].upper()}*", *words[1][1:]]})
    model.save(tmp_path / "model.safetensors")
    loaded = torchmep.load(tmp_path / "model.safetensors")
    assert set(words[1]) <= set(loaded.keywords.topics[0].words)
    assert (loaded.names, loaded.value(corpus)) == (model.names, model.value(corpus))
    assert torch.equal(loaded.expected_counts(), model.expected_counts())


def test_more_names_than_topics_are_refused(planted):
    with pytest.raises(InputError, match=r"raise model\.topics"):
        torchmep.fit(planted[0], 2, keywords=dict.fromkeys("abc", ("w1",)))
