import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import torchmep
from torchmep.analysis.neighbours import map_of
from torchmep.analysis.passages import LENGTH, typical_passages
from torchmep.analysis.word_topics import word_topics

WORDS = ["cat", "dog", "health care", "bank", "loan"]
MODEL = torchmep.LDAVariational([[50.0, 50, 20, 0.1, 0.1], [0.1, 0.1, 0.1, 50, 50]], vocabulary=WORDS)


def passages(texts, count=3):
    return typical_passages(MODEL, torchmep.Corpus.from_texts(texts, WORDS), count)


def marked(passage):
    return [passage.text[start:end] for start, end in passage.marks]


def test_the_passage_is_the_one_about_the_topic_with_its_words_marked():
    filler = "Nothing of note was said here. " * 40
    pets, money = passages([f"{filler}The Cat met a DOG in health care. {filler}", "A bank loan."])
    assert "The Cat met a DOG" in pets[0].text
    assert marked(pets[0]) == ["Cat", "DOG", "health", "care"]
    assert (pets[0].text[0], pets[0].text[-1]) == ("…", "…")
    assert [(each.document, each.text) for each in money] == [(1, "A bank loan.")]


def test_no_text_comes_twice():
    texts = ["RT the cat and the dog at home"] * 50 + ["the cat and the dog at home, dog", "My cat.", "bank"]
    assert len(passages(texts)[0]) == 2


@given(
    st.lists(st.lists(st.sampled_from([*WORDS, "x" * 400, ". ", "\n", "é", " "]), max_size=150), max_size=3)
)
def test_a_passage_is_a_short_piece_of_its_document(parts):
    texts = ["cat", *map(" ".join, parts)]
    for passage in (each for own in passages(texts) for each in own):
        text = passage.text.strip("…\u00a0")
        assert len(text) <= LENGTH
        assert text in " ".join(texts[passage.document].split())
        assert {*marked(passage)} <= {*" ".join(WORDS).split()}


def test_topics_that_share_documents_are_linked_and_lie_close(fits):
    random = np.random.default_rng(0)
    independent = random.dirichlet(np.linspace(0.1, 1, 10), 20_000)
    apart = map_of(fits[0].as_topics(), independent).together[np.triu_indices(10, 1)]
    np.testing.assert_allclose(apart, 1, atol=0.15)

    halves = np.repeat(np.eye(2), 5, axis=1)[random.integers(2, size=20_000)]
    found = map_of(fits[0].as_topics(), independent * halves / (independent * halves).sum(1, keepdims=True))
    assert found.links
    assert all(first // 5 == second // 5 for first, second in found.links)
    distances = np.linalg.norm(found.positions[:, None] - found.positions, axis=2)
    assert distances[:5, :5].mean() < distances[:5, 5:].mean()


def test_a_words_topics():
    assert word_topics(MODEL, "Health-care") == pytest.approx([1, 0], abs=0.01)
    with pytest.raises(torchmep.InputError, match="whale"):
        word_topics(MODEL, "whale")
