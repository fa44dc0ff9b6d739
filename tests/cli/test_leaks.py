import csv
import re
from pathlib import Path

import pytest

import torchmep
from torchmep.reports.disclosure import safe_notes

TEXTS = ["The cat and a dog, pet fur!", "Our bank; a loan of money?"] * 6
QUICK = "model.topics=2", "hydra.run.dir=run"


def passed_on():
    """The page without its chart library, and TensorBoard's logs."""
    page = re.sub(
        r'(?s)<script id="vega">.*?</script>', "", Path("run/report.html").read_text(encoding="utf-8")
    )
    return page + "".join(file.read_bytes().decode("latin-1") for file in Path("run").rglob("events.*"))


def write_answers():
    Path("secret").mkdir()
    with Path("secret/answers.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["respondent_id", "secret address", "Wave (1, 2)", "text"])
        writer.writerows(
            [f"-secret{n}@x.org", "secret street", f"wave{n % 2}", t] for n, t in enumerate(TEXTS)
        )
    return f"data.path={Path('secret/answers.csv').resolve()}"


def test_a_page_shows_only_what_was_named_and_resuming_may_change_that(cli):
    assert cli("fit", write_answers(), "data.stop_words=[secretname,the]", *QUICK)[0] == 0
    assert "Our bank;" in passed_on()
    assert "answers.csv" in passed_on()
    assert not re.search("secret|wave[01]|respondent", passed_on())

    assert cli("fit", "resume=run", "report.columns=['wave (1, 2)']")[0] == 0
    assert "Wave (1, 2): wave1" in passed_on()
    assert "secret" not in passed_on()

    assert cli("fit", "resume=run", "report.columns=respondent_id")[0] == 0
    assert "@x.org" in passed_on()
    assert cli("fit", "resume=run", "report.quotes=0")[0] == 0
    assert not re.search("secret|Our bank|Commonest|Document ", passed_on())

    with Path("run/documents.csv").open(newline="") as file:
        joins = [(row["input_row"], row["id"]) for row in csv.DictReader(file)]
    assert joins == [(str(n), f"'-secret{n}@x.org") for n in range(12)]


def test_a_misspelt_column_is_refused_before_fitting(cli):
    status, out, errors = cli("survey", write_answers(), "report.columns=[wafe]")
    assert (status, out) == (2, "")
    assert "'Wave (1, 2)'" in errors
    assert not Path("outputs").exists()


def test_folders_show_only_when_named(cli):
    for number, text in enumerate(TEXTS):
        file = Path(f"secret/ward{number % 2}/patient{number}.txt")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    assert cli("fit", "data.path=secret", *QUICK)[0] == 0
    assert not re.search(r"secret|ward\d|patient", passed_on())
    assert cli("fit", "resume=run", "report.columns=[id]")[0] == 0
    assert "patient" in passed_on()
    assert not re.search(r"secret|ward\d", passed_on())


def test_python_takes_the_same_choices(tmp_path):
    metadata = {"party": ["left", "green"] * 6, "phone": ["555-01"] * 12}
    corpus = torchmep.Corpus.from_texts(TEXTS, metadata=metadata)
    survey, page = torchmep.survey(corpus, 2, runs=2, paths=False, by="party"), tmp_path / "page.html"
    survey.report(page, quotes=1)
    assert page.read_text(encoding="utf-8").count("<blockquote>") == 2
    assert "party: green" in page.read_text(encoding="utf-8")
    assert "555-01" not in page.read_text(encoding="utf-8")
    with pytest.raises(torchmep.InputError, match="'phone'"):
        survey.report(page, columns=["fone"])


def test_a_note_is_left_out_unless_it_is_known_to_be_safe():
    notes = [
        "Vocabulary: C:\\Users\\ann\\words.txt (data.vocabulary).",
        "Dropped the words in fewer than 2 documents: 1,204, such as 'ann' (data.min_documents).",
        "A note of a new kind, on 'ann'.",
    ]
    assert safe_notes(notes) == ["Dropped the words in fewer than 2 documents: 1,204."]
