import json

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

import torchmep
from torchmep import InputError
from torchmep.models.topic.keyword_files import keywords_in
from torchmep.models.topic.name_files import read_names, with_names_applied

KEYWORDS = {"Sport": ["match", "cup", "no"], "économie": ["bank", "tax"]}


def test_names_follow_their_topics(fits, tmp_path):
    named = fits[0].renamed({3: "war", 5: "peace"}).renamed({"peace": "trade"})
    assert (named.names[3], named.names[5], named.names[0]) == ("war", "trade", fits[0].names[0])
    assert "war" not in fits[0].names
    named.relabelled(range(9, -1, -1)).save(tmp_path / "model.safetensors")
    assert torchmep.load(tmp_path / "model.safetensors").names == named.names[::-1]


def test_a_merged_topic_is_the_sum_of_its_parts(fits, corpus, tmp_path):
    fit = fits[0].renamed({7: "war", 9: "last"})
    fit.merged([7, 3]).merged([0, "last"]).save(tmp_path / "model.safetensors")
    merged, proportions = torchmep.load(tmp_path / "model.safetensors"), fit.transform(corpus)
    groups = [[0, 9], [1], [2], [3, 7], [4], [5], [6], [8]]
    assert np.allclose(merged.transform(corpus).T, [proportions[:, group].sum(1) for group in groups])
    assert np.allclose(merged.topic_shares(), [fit.topic_shares()[group].sum() for group in groups])
    assert np.allclose(merged.word_probabilities().sum(1), 1)
    assert merged.names[:4] == ["last", *fit.names[1:3], "war"]
    assert merged.perplexity(corpus) == pytest.approx(fit.perplexity(corpus))
    with pytest.raises(InputError, match="unmerged"):
        torchmep.connect(fit, merged, corpus)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.renamed({10: "x"}),
        lambda model: model.renamed({-1: "x"}),
        lambda model: model.renamed({0: "x", 1: "x"}),
        lambda model: model.renamed({0: 5}),
        lambda model: model.merged([1]),
        lambda model: model.merged(1, 2),
        lambda model: model.merged([1, 2], [2, 3]),
        lambda model: model.top_words(by="lift"),
        lambda model: model.top_words(by="frex", weight=2),
    ],
)
def test_mistakes_are_refused(fits, call):
    with pytest.raises(InputError):
        call(fits[0])


def test_rankings_follow_their_formulas(fits):
    model = fits[0]
    counts = model.expected_counts().double().numpy() + 1e-20
    own, overall = counts / counts.sum(1, keepdims=True), counts.sum(0) / counts.sum()
    exclusivity = (counts.sum(0) * own / own.sum(0) + 0.5) / (counts.sum(0) + 5)
    scores = {
        "relevance": own**0.3 * (own / overall) ** 0.7,
        "frex": 1 / (0.3 / rankdata(own, "max", axis=1) + 0.7 / rankdata(exclusivity, "max", axis=1)),
    }
    for by, values in scores.items():
        top = [[model.vocabulary.index(word) for word in row] for row in model.top_words(5, by, 0.3)]
        assert np.allclose(np.take_along_axis(values, np.array(top), 1), -np.sort(-values)[:, :5], rtol=1e-3)
        assert model.top_words(5, by, 1) == model.top_words(5) != model.top_words(5, by)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("k.yaml", "Sport: [match, cup, no]\néconomie:\n  - bank\n  - tax\n"),
        ("k.txt", "Sport: match, cup, no\néconomie: bank tax\n"),
        ("k.JSON", json.dumps(KEYWORDS, indent="\t")),
        ("wide.csv", "Sport,économie\nmatch,bank\ncup,tax\nno,\n"),
        ("titled.csv", "My codes;\r\n\r\nSport;économie\r\nmatch;bank\r\n;\r\ncup;tax\r\nno\r\n"),
        ("long.tsv", "Keyword\tTOPIC\nmatch\tSport\ncup\tsport\nbank\téconomie\nno\tSport\ntax\téconomie\n"),
        ("lists.csv", 'name,words,remark\nSport,"match, cup, no",\néconomie,bank tax,new\n'),
        ("rows.csv", "category,word 1,word 2,word 3\nSport,match,cup,no\néconomie,bank,tax,\n"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_keyword_files_as_people_save_them(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert list(keywords_in(tmp_path / name).items()) == list(KEYWORDS.items())


def test_a_workbook_of_keywords(tmp_path):
    book = openpyxl.Workbook()
    for row in [], [None, *KEYWORDS], [None, "match", "bank"], [None, "cup", "tax"], [None, "no"]:
        book.active.append(row)
    book.save(tmp_path / "k.xlsx")
    assert keywords_in(tmp_path / "k.xlsx") == KEYWORDS


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("k.yaml", "a: [x]\nA: [y]", "twice"),
        ("k.json", '{"a": ["x"], "a": ["y"]}', "twice"),
        ("k.yaml", "a: {b: [x]}", "list of words"),
        ("k.yaml", "- x\n- y", "no mapping"),
        ("k.csv", "sport,match\nsport,cup\neconomy,bank\neconomy,tax", "first column"),
        ("k.csv", "sport,match,cup\neconomy,bank,tax,trade", "first column"),
        ("k.csv", "\n", "empty"),
    ],
)
def test_unclear_keyword_files_name_the_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        keywords_in(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("n.csv", "topic,name\n3,war\n7,War\n1,'=x\n2,\n"),
        ("n.csv", "Name;share;Topic\nwar;0,1;3\nWar;0,2;7\n=x;0,3;1\n"),
        ("n.yml", "3: war\n7: War\n1: =x"),
    ],
)
def test_a_file_of_names_renames_and_merges(fits, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    model, _ = with_names_applied(fits[0], fits[0], read_names(tmp_path / name))
    assert (model.topics, model.groups[3], model.names[1], model.names[3]) == (9, [3, 7], "=x", "war")
    with pytest.raises(InputError, match="merged already"):
        with_names_applied(model, model, read_names(tmp_path / name))


def test_names_from_another_runs_report_are_refused(fits, tmp_path):
    merged, file = fits[0].merged([0, 1]), tmp_path / "names.csv"
    file.write_text(f"topic,name,words\n4,war,{merged.names[4]}")
    assert read_names(file, merged) == {4: "war"}
    with pytest.raises(InputError, match="another run"):
        read_names(file, fits[0])


@given(
    st.lists(st.sampled_from([*"ab1,;\t\n\n:[]{}\"'-&*! é", "topic", "name", "words"]), max_size=25),
    st.sampled_from(["csv", "yaml", "json", "txt"]),
)
def test_any_small_file_is_read_or_refused(tmp_path_factory, parts, suffix):
    file = tmp_path_factory.getbasetemp() / f"fuzzed.{suffix}"
    file.write_text("".join(parts), encoding="utf-8")
    for read in keywords_in, read_names:
        try:
            assert all(isinstance(value, str | list) for value in read(file).values())
        except InputError as error:
            assert "\n" not in str(error)


def test_a_saved_model_reads_new_text_by_its_own_word_rules(tmp_path):
    texts = [f"health care taxes {word} {word}" for word in ("cats dogs", "ships boats") * 10]
    corpus = torchmep.Corpus.from_texts(texts, phrases=["health care"], lemmas=True, max_share=1)
    torchmep.fit(corpus, 2).save(tmp_path / "model.safetensors")
    model = torchmep.load(tmp_path / "model.safetensors")
    new = model.matched(
        torchmep.Corpus.from_texts(["Health care for a cat, or cats"], vocabulary=model.vocabulary)
    )
    assert {
        new.vocabulary[word]: count for word, count in zip(new.counts.indices, new.counts.data, strict=True)
    } == {
        "health care": 1,
        "cats": 2,
    }
