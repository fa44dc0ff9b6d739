import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import torchmep
from torchmep.corpus import Corpus, limits
from torchmep.corpus.text import collocations, tokens
from torchmep.corpus.text.lookup import entries_for
from torchmep.corpus.word_rules import recorded_rules, restored

PLANTED = ["health care", "secretary of state", "gross domestic product", "people's republic", "tax cuts"]
APART = ["lamp. Oil", "river https://example.org stone", "iron @ann gate", "<li>salt</li><li>pepper</li>"]


@pytest.fixture(scope="module")
def texts():
    random = np.random.default_rng(0)
    filler = [*(f"w{number}" for number in range(60)), *["the", "and", "is", "with"] * 8]
    parts = [
        [
            *random.choice(filler, 14),
            *random.choice(PLANTED + APART, 2),
            random.choice(["tax cut", "w0", "w1"]),
        ]
        for _ in range(150)
    ]
    return [f"finish {' '.join(random.permutation(part))} start" for part in parts]


@pytest.fixture(scope="module")
def corpus(texts):
    return Corpus.from_texts(texts, phrases=True, lemmas=True, max_share=1, language="en")


def test_the_planted_phrases_are_found_and_no_others(texts, corpus):
    uses = dict(zip(corpus.vocabulary, corpus.counts.sum(0).A1, strict=True))
    wanted = [phrase.replace("cuts", "cut") for phrase in PLANTED]
    assert {word: count for word, count in uses.items() if " " in word} == {
        phrase: " ".join(texts).count(phrase) for phrase in wanted
    }
    assert "health" not in uses


def test_stop_words_that_count_begin_no_phrase(texts):
    corpus = Corpus.from_texts([f"of the {text}" for text in texts], phrases=True, stop_words="none")
    assert "health care" in corpus.vocabulary
    assert "of the" not in corpus.vocabulary


@pytest.mark.parametrize(
    ("text", "joined"),
    [
        ("Health-Care", 1),
        ("(health\u00a0 <b>care</b>)", 1),
        ("a line that is long enough to have been wrapped: health\ncare", 1),
        ("health\ncare", 0),
        *(
            (f"health{between}care", 0)
            for between in (". ", ",", " - ", "--", "… ", " #", " www.a.org ", "<p>")
        ),
    ],
)
def test_what_ends_a_phrase(text, joined):
    assert Corpus.from_texts([text, "health", "care"], ["health care"]).tokens == joined


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    st.lists(st.text("xyz", max_size=12), min_size=1, max_size=3),
    st.sets(st.text("xyz", min_size=2, max_size=4), max_size=5),
)
def test_joining_is_replacing_the_longest_first(documents, phrases):
    ordered = sorted(phrases, key=lambda phrase: (-len(phrase), phrase))
    words = [" ".join(phrase) for phrase in [*ordered, *"xyz"]]
    counts = Corpus.from_texts([" ".join(document) for document in documents], words).counts.toarray()
    for document, row in zip(documents, counts, strict=True):
        for number, phrase in enumerate([*ordered, *"xyz"]):
            document = document.replace(phrase, str(number))
        assert Counter(dict(enumerate(row))) == Counter(map(int, document))


def test_own_phrases_and_extra_stop_words_from_files(bags, write):
    corpus = Corpus.from_texts(
        ["Mr Lee said that the United States and other states cut COVID-19 tests, says The Who"],
        phrases=write("phrases.csv", '# mine\r\n"Covid-19";The Who\r\nbank_of_england\r\n'),
        extra_stop_words=write("stop.txt", "MR, says\nUnited States\n"),
        lemmas=True,
    )
    assert bags(corpus) == [dict.fromkeys(["lee", "state", "cut", "covid-19", "test", "the who"], 1)]
    assert "The texts lack the phrases 'bank of england'." in corpus.notes


def test_an_extra_stop_word_goes_in_every_form_and_in_no_phrase(texts):
    corpus = Corpus.from_texts(texts, phrases=True, lemmas=True, extra_stop_words=["#Taxes"])
    assert not {"tax", "tax cut", "the"} & set(corpus.vocabulary)
    assert {"cut", "health care"} <= set(corpus.vocabulary)


def test_lists_of_tokens_get_phrases_too(texts):
    corpus = Corpus.from_texts([text.replace(".", " .").split() for text in texts], phrases=True)
    assert {"health care", "secretary of state", "lamp"} <= set(corpus.vocabulary)


def test_other_texts_are_counted_by_a_saved_vocabulary(bags, texts, corpus):
    saved = restored(list(corpus.vocabulary), json.loads(json.dumps(recorded_rules(corpus.vocabulary))))
    assert Corpus.from_texts(texts).with_vocabulary(saved).fingerprint == corpus.fingerprint
    new = Corpus.from_texts(["RT @lamp: Secretaries of State, lamps"], saved)
    assert bags(new) == [{"secretary of state": 1, "lamp": 1}]


def test_a_store_equals_the_corpus_in_memory(texts, write, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PIECE_BYTES", 3000)
    monkeypatch.setattr(tokens, "PIECE_TOKENS", 700)
    monkeypatch.setattr(collocations, "SAMPLE_TOKENS", 2000)
    file, options = (
        write("a.jsonl", "\n".join(map(json.dumps, texts))),
        {"phrases": True, "lemmas": True, "extra_stop_words": ["w3"]},
    )
    corpus, store = Corpus.read(file, **options), torchmep.prepare(file, tmp_path / "store", **options)
    assert "health care" in store.vocabulary
    assert (store.fingerprint, store.vocabulary.rules) == (corpus.fingerprint, corpus.vocabulary.rules)
    plain = torchmep.prepare(file, tmp_path / "plain")
    assert plain.with_vocabulary(store.vocabulary).fingerprint == corpus.fingerprint


def test_typed_words_are_found(corpus):
    typed = [
        "Lamps",
        "#lamp",
        "HEALTH_CARE",
        " health-care",
        "Tax Cuts",
        "People’s Republic",
        "health",
        "",
        "w1 w2",
    ]
    found = ["lamp", "lamp", "health care", "health care", "tax cut", "people's republic", None, None, None]
    assert entries_for(typed, corpus.vocabulary) == found
    assert entries_for(["new york", "Taxes"], ["new_york", "tax"]) == ["new_york", None]


@pytest.mark.parametrize("option", [{"phrases": True}, {"lemmas": True}, {"extra_stop_words": ["a"]}])
def test_counts_refuse_the_rules(option, write, refusal):
    for file in (
        write("a.ldac", "2 0:1 1:2\n"),
        write("a.csv", "document,word,count\nd1,tax,2\nd1,cat,1\nd2,tax,1\n"),
    ):
        assert f"data.{next(iter(option))} does not apply" in refusal(Corpus.read, file, **option)
