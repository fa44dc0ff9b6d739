import gzip
import pickle

import gensim
import numpy as np
import pandas as pd
import pytest
import tomotopy
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

import torchmep
from torchmep import InputError, LDAVariational

MALLET = """#doc source pos typeindex type topic
#alpha : 0.5 1.5 
#beta : 0.01
0 NA 0 0 cat 0
0 NA 1 1 dog 0
1 my files/a b.txt 0 0 cat 0
1 my files/a b.txt 1 2 café 1
"""  # noqa: W291
TABLE = pd.DataFrame([[6, 3, 1, 0], [0, 1, 2, 7]], ["first", "second"], ["cat", "null", "2020", "café"])


@pytest.fixture(scope="module")
def tokens(corpus):
    words = np.array(corpus.vocabulary)
    return [words[np.repeat(row.indices, row.data)].tolist() for row in corpus.counts]


@pytest.fixture(scope="module")
def pipeline(tokens):
    steps = CountVectorizer(), LatentDirichletAllocation(8, max_iter=5, random_state=0)
    return make_pipeline(*steps).fit(map(" ".join, tokens))


@pytest.fixture(scope="module")
def gensim_model(tokens):
    words = gensim.corpora.Dictionary(tokens[::-1])
    return gensim.models.LdaModel(
        list(map(words.doc2bow, tokens)), 8, words, passes=3, alpha="auto", random_state=0
    )


def test_scikit_learn(pipeline, corpus, tokens):
    vectorizer, peer = pipeline[0], pipeline[-1]
    for model in (
        LDAVariational.from_sklearn(pipeline),
        LDAVariational.from_sklearn(peer, vectorizer),
        LDAVariational.from_sklearn(peer, vectorizer.vocabulary_),
        LDAVariational.from_sklearn(peer, vectorizer.get_feature_names_out()),
    ):
        assert (model.alpha, model.eta, model.gamma) == (1 / 8, 1 / 8, None)
        assert np.abs(model.transform(corpus) - pipeline.transform(map(" ".join, tokens))).mean() < 1e-3


def test_gensim(gensim_model):
    model = LDAVariational.from_gensim(gensim_model)
    np.testing.assert_allclose(model.word_probabilities(), gensim_model.get_topics(), rtol=1e-4)
    assert model.top_words(1)[2] == [gensim_model.show_topic(2, 1)[0][0]]
    assert model.alpha == pytest.approx(gensim_model.alpha.mean())
    assert "asymmetric" in model.notes[0]


def test_tomotopy(tokens):
    peer = tomotopy.LDAModel(k=6, eta=0.02, seed=1)
    for words in tokens:
        peer.add_doc(words)
    with pytest.raises(InputError, match="not trained"):
        LDAVariational.from_tomotopy(peer)
    peer.train(20, workers=1)
    model = LDAVariational.from_tomotopy(peer)
    np.testing.assert_allclose(model.word_probabilities()[3], peer.get_topic_word_dist(3), rtol=1e-4)
    np.testing.assert_allclose((model.lam - model.eta).sum(1).detach(), peer.get_count_by_topics(), rtol=1e-4)
    assert model.top_words(1)[3] == [peer.get_topic_words(3, 1)[0][0]]


def test_fits_from_two_tools_connect_although_their_words_are_in_another_order(
    pipeline, gensim_model, corpus
):
    a, b = LDAVariational.from_sklearn(pipeline), LDAVariational.from_gensim(gensim_model)
    assert a.vocabulary != b.vocabulary
    link = torchmep.connect(a, b, corpus)
    assert link.verdict in ("flat", "same_optimum")
    assert link.details["known_token_share"] == 1
    assert "asymmetric" in str(link)
    assert f"α = {(a.alpha + b.alpha) / 2:.4g}" in str(link)


def test_only_the_words_that_both_ends_know_are_used(fits, corpus):
    link = torchmep.connect(fits[0], fits[1].restricted_to(corpus.vocabulary[:99:-1]), corpus)
    assert link.observations == corpus.counts[:, 100:].sum()
    assert link.details["known_token_share"] == link.observations / corpus.tokens


@pytest.mark.parametrize(
    "convert", [LDAVariational.from_sklearn, LDAVariational.from_gensim, LDAVariational.from_tomotopy]
)
def test_another_object_is_refused(convert):
    with pytest.raises(InputError, match="expected a"):
        convert(LatentDirichletAllocation())


def test_a_mallet_state(tmp_path):
    (tmp_path / "state.gz").write_bytes(gzip.compress(MALLET.encode()))
    model = torchmep.load(tmp_path / "state.gz")
    assert (model.vocabulary, model.alpha, model.eta) == (["cat", "dog", "café"], 1.0, 0.01)
    np.testing.assert_allclose(model.lam.detach() - 0.01, [[2, 1, 0], [0, 0, 1]], atol=1e-6)


@pytest.mark.parametrize("ending", ["1 NA 2 0 ca", "1 NA 2 0 cat 2\n"])
def test_a_damaged_mallet_state_names_its_line(tmp_path, ending):
    (tmp_path / "state").write_text(MALLET + ending, encoding="utf-8")
    with pytest.raises(InputError, match="line 8"):
        torchmep.load(tmp_path / "state")


@pytest.mark.parametrize("scale", [1, 0.1])
@pytest.mark.parametrize(
    "write",
    [
        lambda table, path: table.to_csv(path),
        lambda table, path: table.to_csv(path, index=False),
        lambda table, path: table.to_csv(path, index_label=False),
        lambda table, path: table.reset_index(drop=True).to_csv(path, index_label="topic"),
        lambda table, path: table.T.to_csv(path, sep="\t"),
        lambda table, path: table.T.to_csv(path, index_label="word", encoding="utf-16"),
        lambda table, path: table.to_csv(path, sep=";", decimal=","),
        lambda table, path: path.write_text("My topics\n\n" + table.to_csv(), encoding="utf-8"),
        lambda table, path: path.write_text(table.to_csv().replace(",", ", "), encoding="utf-8"),
        lambda table, path: path.write_text(f"```\n{table.to_csv()}```\n", encoding="utf-8"),
        lambda table, path: table.assign(Total=table.sum(axis=1)).to_csv(path),
        lambda table, path: table.T.assign(Total=table.sum()).T.to_csv(path),
        lambda table, path: table.to_excel(path, engine="openpyxl"),
    ],
)
def test_a_table_of_counts_or_probabilities_stays_sharp(tmp_path, write, scale):
    write(TABLE * scale, tmp_path / "topics.csv")
    model = torchmep.load(tmp_path / "topics.csv", eta=0.001)
    assert model.vocabulary == list(TABLE.columns)
    np.testing.assert_allclose(model.word_probabilities(), TABLE / 10, atol=1e-3)


def test_a_last_word_may_be_total(tmp_path):
    TABLE.assign(total=1).to_csv(tmp_path / "topics.csv")
    assert torchmep.load(tmp_path / "topics.csv").vocabulary == [*TABLE.columns, "total"]


def test_a_table_of_bare_numbers_has_no_spellings(tmp_path):
    np.savetxt(tmp_path / "topics.txt", TABLE + 0.1)
    model = torchmep.load(tmp_path / "topics.txt")
    assert not model.named
    np.testing.assert_allclose(model.lam.detach(), TABLE + 0.1, rtol=1e-6)


def test_logarithms_in_a_table_are_refused(tmp_path):
    np.log((TABLE + 1) / 14).to_csv(tmp_path / "topics.csv")
    with pytest.raises(InputError, match=r"line 2.*logarithms"):
        torchmep.load(tmp_path / "topics.csv")


@pytest.mark.parametrize("name", ["model.pkl", "lda.model", "model.safetensors"])
def test_a_pickle_is_never_opened(tmp_path, name):
    class Creates:
        def __reduce__(self):
            return open, (str(tmp_path / "opened"), "w")

    (tmp_path / name).write_bytes(pickle.dumps(Creates()))
    with pytest.raises(InputError, match=r"from_sklearn.*from_gensim"):
        torchmep.load(tmp_path / name)
    assert not (tmp_path / "opened").exists()


@given(st.sampled_from([MALLET, TABLE.to_csv()]), st.data())
def test_a_mangled_file_gives_a_valid_model_or_a_clear_error(tmp_path_factory, text, data):
    path = tmp_path_factory.mktemp("fuzz") / "topics"
    for _ in range(10):
        start = data.draw(st.integers(0, len(text)))
        patch = data.draw(st.text('0123456789,;\n "-.e#naif', max_size=4))
        path.write_text(
            text[:start] + patch + text[start + data.draw(st.integers(0, 40)) :], encoding="utf-8"
        )
        try:
            assert (torchmep.load(path).lam > 0).all()
        except InputError as error:
            assert "\n" not in str(error)
