import pytest

from torchmep.corpus import Corpus


@pytest.mark.parametrize(
    ("text", "language", "bag"),
    [
        ("The children were playing, and a child plays with mice", None, {"child": 2, "play": 2, "mouse": 1}),
        ("Taxes tax taxed universities universe", None, {"tax": 3, "university": 1, "universe": 1}),
        ("meetings, meeting, meet and met", "en", {"meeting": 2, "meet": 2}),
        ("goods and good data in Wales", "en", {"goods": 1, "good": 1, "data": 1, "wales": 1}),
        ("Die Häuser und das Haus der Kinder", "de", {"haus": 2, "kind": 1}),
        ("Der Erfolg erfolgte", "de", {"erfolg": 1, "erfolgen": 1}),
        ("Lo stato è forte", "it", {"stato": 1, "forte": 1}),
        ("Les chevaux de l'armée et un cheval", "fr", {"cheval": 2, "armée": 1}),
        ("Войны и война, книгами", "ru", {"война": 2, "книга": 1}),
        ("Işıklar ve ışık", "tr", {"ışık": 2}),
    ],
)
def test_inflections_are_one_word(bags, text, language, bag):
    assert bags(Corpus.from_texts([text], lemmas=True, language=language)) == [bag]


def test_a_lemma_that_the_texts_hardly_use_is_not_shown(bags):
    corpus = Corpus.from_texts(["the troops"] * 30 + ["a troop"], lemmas=True)
    assert bags(corpus) == [{"troops": 1}] * 31
    assert Corpus.from_texts(["trooping"], corpus.vocabulary).tokens == 1


def test_forms_reach_the_least_number_of_documents_together():
    texts = ["the cat and a dog", "the cats"]
    assert Corpus.from_texts(texts, lemmas=True, min_documents=2).vocabulary == ["cat"]


def test_a_stop_word_does_not_count_for_a_lemma_that_is_none(bags):
    assert bags(Corpus.from_texts(["according to the accords"], lemmas=True)) == [{"accord": 1}]
    assert bags(Corpus.from_texts(["he was, she is"], lemmas=True, stop_words="none"))[0]["be"] == 2


def test_a_given_vocabulary_takes_the_other_forms(bags):
    corpus = Corpus.from_texts(["the tax taxes taxed mice"], ["tax", "taxes", "mouse"], lemmas=True)
    assert bags(corpus) == [{"tax": 2, "taxes": 1, "mouse": 1}]


def test_a_language_without_a_dictionary_is_refused(refusal):
    assert "no dictionary for Korean" in refusal(Corpus.from_texts, ["한국 사람"], lemmas=True, language="ko")
    assert "set data.language" in refusal(Corpus.from_texts, ["xqz vbnk"], lemmas=True)
    assert "true or false" in refusal(Corpus.from_texts, ["cats"], lemmas="de")
