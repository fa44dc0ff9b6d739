import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import torchmep
from torchmep.corpus import Corpus, limits
from torchmep.corpus.text import tokens

OLD_STORE = Path(__file__).parents[2] / "released" / "version_1" / "store"
WORDS = ["the", "rare7", "ёж", "еж", "India", "w1", "absent"]


@pytest.fixture
def file(write, monkeypatch):
    monkeypatch.setattr(limits, "PIECE_BYTES", 2000)
    monkeypatch.setattr(tokens, "PIECE_TOKENS", 64)
    random = np.random.default_rng(0)
    common = [*(f"w{number}" for number in range(30)), "ёж", "еж", "INDIA", "<br>"]
    return write(
        "texts.txt", "".join(f"the rare{row} of {' '.join(random.choice(common, 9))}\n" for row in range(150))
    )


def under(corpus):
    return corpus.with_vocabulary(WORDS).counts.toarray()


def test_a_store_gives_a_model_the_words_that_it_dropped(file, tmp_path):
    store, expected = torchmep.prepare(file, tmp_path / "store"), under(Corpus.read(file))
    assert not {"the", "rare7"} & set(store.vocabulary)
    assert expected.sum(axis=0)[:2].tolist() == [150, 1]
    part, sample = store.split(0.3)[1], store.resident(500)
    np.testing.assert_array_equal(under(store), expected)
    np.testing.assert_array_equal(np.vstack([under(block) for block in part.blocks()]), expected[part.rows])
    np.testing.assert_array_equal(under(pickle.loads(pickle.dumps(sample))), expected[sample.rows])
    np.testing.assert_array_equal(
        under(store.take([9, 7, 7]).with_vocabulary(["w2"]).take([1])), expected[[7]]
    )
    assert under(store.take([])).shape == (0, len(WORDS))


def test_a_store_is_transformed_as_its_file_is(file, tmp_path):
    model = torchmep.fit(Corpus.read(file, vocabulary=WORDS), 2)
    store = torchmep.prepare(file, tmp_path / "store")
    np.testing.assert_allclose(model.transform(store), model.transform(Corpus.read(file)))


def test_damaged_spellings_are_refused(file, tmp_path, refusal):
    torchmep.prepare(file, tmp_path / "store")
    damaged = shutil.copytree(tmp_path / "store", tmp_path / "damaged") / "spellings.bin"
    damaged.write_bytes(b"x" * damaged.stat().st_size)
    assert "damaged" in refusal(under, Corpus.read(damaged.parent))


def test_a_store_without_its_dropped_words_says_so():
    store = Corpus.read(OLD_STORE)
    with pytest.warns(UserWarning, match="lacks 1 of the model's 2 words.*prepare it again"):
        counts = store.with_vocabulary(["the", "bank"]).counts
    assert counts.sum() == store.counts[:, store.vocabulary.index("bank")].sum()
