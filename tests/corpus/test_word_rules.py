"""A model counts new texts as its own were counted."""

from pathlib import Path

import numpy as np
import pandas
import pytest

import torchmep
from torchmep import Corpus

SUBJECTS = [
    ["health care", "nurses", "doctor", "ward", "the"],
    ["interest rates", "banks", "loan", "debt", "the"],
]
NEW = ["RT @loan: Health-care nurse, doctors", "an interest rate for the bank"]
COUNTED = [{"health care": 1, "nurses": 1, "doctor": 1}, {"interest rates": 1, "banks": 1}]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("rules") / "texts.csv"
    pandas.DataFrame({"text": [", ".join(random.choice(SUBJECTS[row % 2], 9)) for row in range(40)]}).to_csv(
        path
    )
    return path


@pytest.mark.parametrize("source", ["memory", "store", "survey"])
def test_a_saved_model_remembers(source, file, tmp_path, bags):
    options = {"phrases": True, "lemmas": True, "language": "en"}
    corpus = (
        torchmep.prepare(file, tmp_path / "store", **options)
        if source == "store"
        else Corpus.read(file, **options)
    )
    fitted = (
        torchmep.survey(corpus, 2, runs=2, paths=False).recommended
        if source == "survey"
        else torchmep.fit(corpus, 2)
    )
    fitted.save(tmp_path / "model.safetensors")
    for model in fitted.copy(), torchmep.load(tmp_path / "model.safetensors"):
        assert bags(model.matched(Corpus.from_texts(NEW))) == COUNTED


def test_equal_words_are_counted_again_by_other_rules(bags):
    model = torchmep.fit(Corpus.from_texts(["the cat and the cats", "the dog"], lemmas=True), 2)
    new = Corpus.from_texts(["the cat and the dog", "the cat and the dog and dogs"], min_documents=2)
    assert new.vocabulary == model.vocabulary
    assert bags(model.matched(new))[1] == {"cat": 1, "dog": 2}


def test_the_command_needs_no_option_again(cli, file, tmp_path):
    rules = "data.phrases=true", "data.lemmas=true", "data.extra_stop_words=[ward,debts]"
    assert cli("prepare", f"data.path={file}", "data.language=en", *rules, "out=store")[0] == 0
    model = torchmep.fit(Corpus.read(tmp_path / "store"), 2)
    assert model.vocabulary == ["banks", "doctor", "health care", "interest rates", "loan", "nurses"]
    model.save(tmp_path / "model.safetensors")
    pandas.DataFrame({"text": NEW}).to_csv(tmp_path / "new.csv")
    status, output, *_ = cli(
        "transform", "model.path=model.safetensors", "data.path=new.csv", "hydra.run.dir=run"
    )
    assert status == 0
    assert "2 documents, 6 words, 5 tokens" in output


def test_a_model_of_version_1_counts_mentions():
    model = torchmep.load(Path(__file__).parents[1] / "released" / "version_1" / "lda.safetensors")
    assert model.matched(Corpus.from_texts(["a @bank"])).tokens == 1
