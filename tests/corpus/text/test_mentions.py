import pytest

from torchmep.corpus import Corpus
from torchmep.corpus.word_rules import restored


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("RT @cdc_gov: masks help", "masks help"),
        ('rt: "@Who masks', "masks"),
        ("RT@cdc masks", "masks"),
        ("agreed! RT @cdc RT @who masks", "agreed masks"),
        (".@José,@ann/@bo (@cy) masks", "masks"),
        ("@ann@mastodon.social @bo.bsky.social ＠cy masks", "masks"),
        ("write to Ann.Lee+x@mail.example.org.", "write to"),
        ("meet @ noon, @5pm or @10:30", "meet noon 5pm or 10 30"),
        ("3@2.50 amig@s P@10", "3 2 50 amig s p 10"),
        ("@50cent sings", "sings"),
        ("RT-PCR and the Rt Hon, please RT", "rt pcr and the rt hon please rt"),
        ("RT ann@example.org", "rt"),
        ("#masks https://example.org/@ann/post help", "masks help"),
    ],
)
def test_what_is_dropped(text, words):
    corpus = Corpus.from_texts([text], stop_words="none")
    assert (set(corpus.vocabulary), corpus.tokens) == (set(words.split()), len(words.split()))


def test_a_retweet_mark_is_in_the_document_of_its_handle(bags):
    assert bags(Corpus.from_texts(["watch RT", "@ann masks"])) == [{"watch": 1, "rt": 1}, {"masks": 1}]


def test_the_note_counts_them_and_names_nobody():
    assert "retweet marks: 3." in Corpus.from_texts(["RT @ann masks @ann"]).notes[-1]


def test_tokens_stay_as_given():
    assert Corpus.from_texts([["RT", "@ann"]], stop_words="none").vocabulary == ["@ann", "rt"]


def test_words_saved_in_version_1_are_counted_in_mentions():
    corpus, words = Corpus.from_texts(["RT @ann_lee: ann@bbc.org bbc"]), ["rt", "ann_lee", "ann", "bbc"]
    assert corpus.with_vocabulary(restored(words, {})).counts.toarray().tolist() == [[1, 1, 1, 2]]
    assert corpus.with_vocabulary(words).counts.toarray().tolist() == [[0, 0, 0, 1]]
