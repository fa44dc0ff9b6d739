"""Shapes that real exports have."""

import json

import pytest

from torchmep.corpus import Corpus

TEXTS = [
    f"We think that the {thing} here is far too dear." for thing in ("rent", "bus", "food", "gas", "pool")
]


def test_a_first_row_that_is_read_as_data_is_pointed_out(write):
    path = write("a.csv", "\n".join(["We would like your view of this town.", *TEXTS]))
    assert any("set data.header=1" in note for note in Corpus.read(path).notes)
    assert Corpus.read(path, header=1).excerpts == TEXTS


def test_the_kind_of_answer_under_a_question_is_header(write):
    assert Corpus.read(write("a.csv", "\n".join(["Why?", "Open-Ended Response", *TEXTS]))).excerpts == TEXTS


def test_replies_are_read_at_every_depth_or_named(write, refusal):
    thread = []
    for number, text in reversed(list(enumerate(TEXTS[:3]))):
        thread = [{"id": number, "body": text, "by": {"description": "a b"}, "replies": thread}]
    path = write("a.json", json.dumps(thread * 2))
    assert "'**'" in refusal(Corpus.read, path)
    assert Corpus.read(path, records="**").excerpts == TEXTS[:3] * 2
    assert any(note.startswith("Not read") for note in Corpus.read(path, records=".").notes)


def test_an_inverted_index_is_a_text(write):
    records = [{"title": "Fox", "index": {"red": [0, 3], "fox": [1], "on": [2], "hill": [4]}}] * 3
    assert Corpus.read(write("a.json", json.dumps(records))).excerpts == ["red fox on red hill"] * 3


def test_cut_texts_are_completed_or_pointed_out(write):
    cut = [{"full_text": text[:25] + "…"} for text in TEXTS]
    assert any("cut them off" in note for note in Corpus.read(write("a.json", json.dumps(cut))).notes)
    shared = [post | {"retweeted_status": {"full_text": text}} for post, text in zip(cut, TEXTS, strict=True)]
    assert Corpus.read(write("b.json", json.dumps(shared))).excerpts == TEXTS


def test_saved_bytes_are_decoded(write):
    texts = [f"café {text}" for text in TEXTS]
    assert (
        Corpus.read(write("a.csv", "text\n" + "\n".join(repr(text.encode()) for text in texts))).excerpts
        == texts
    )


def test_row_numbers_are_no_word_and_ages_are_pointed_out(write):
    rows = [
        f"{row + 1},d{row},{30 + row}," + ",".join(str(int(row == at)) for at in range(5)) for row in range(5)
    ]
    corpus = Corpus.read(write("a.csv", "\n".join([",doc_id,age,fox,owl,elk,bat,ant", *rows])))
    assert corpus.vocabulary == ["age", "fox", "owl", "elk", "bat", "ant"]
    assert any("never 0: 'age'" in note for note in corpus.notes)


def test_naming_the_column_of_words_keeps_a_table_long(write, refusal, bags):
    path = write("a.csv", "doc_id,token,lemma\na,foxes,fox\na,fox,fox\nb,owls,owl\nb,ran,run\n")
    assert "data.column" in refusal(Corpus.read, path)
    assert bags(Corpus.read(path, column="lemma")) == [{"fox": 2}, {"owl": 1, "run": 1}]


def test_rich_text_under_the_name_of_plain_text_is_left_out(write, tmp_path):
    write("a.txt", "red fox")
    write("b.txt", r"{\rtf1\ansi old owl}")
    corpus = Corpus.read(tmp_path)
    assert corpus.ids == ["a.txt"]
    assert any(note.startswith("Left out") and "'b.txt'" in note for note in corpus.notes)


def test_split_addresses_and_escaped_returns_leave_no_words():
    text = "fox_x000D_ owl <a href='x'><span>https://</span><span>example.org/ab</span><span>cd</span></a>"
    assert Corpus.from_texts([text]).vocabulary == ["fox", "owl"]


def test_r_escapes_are_letters_and_escaped_line_breaks_are_none():
    corpus = Corpus.from_texts([r"caf<U+00E9> <U+0001F600> fox\n\nOwl $\nu$"], stop_words="none")
    assert corpus.vocabulary == ["café", "fox", "nu", "owl"]


def test_a_first_value_that_looks_like_a_name_is_asked_about(write, refusal):
    path = write("a.csv", "\n".join(map(",".join, zip(["ID", "TX", "OH", "UT", "NV"], TEXTS, strict=True))))
    assert "data.header=0" in refusal(Corpus.read, path)
    assert Corpus.read(path, header=0).excerpts == TEXTS


def test_labels_under_variables_are_asked_about(write, refusal):
    rows = [f"{side},{text}" for side in ("North", "South") for text in TEXTS]
    path = write("a.csv", "\n".join(["Q1,Q2", "Region,We would like your view of this town.", *rows]))
    assert "data.header=2" in refusal(Corpus.read, path)


def test_records_within_cells_are_no_texts(write, refusal):
    path = write("a.json", json.dumps([json.dumps({"said": text}) for text in TEXTS]))
    assert "records in JSON" in refusal(Corpus.read, path)
    assert len(Corpus.read(path, column="text")) == len(TEXTS)


def test_tuples_and_old_strings_stay_tokens(write):
    path = write("a.tsv", "id\ttokens\n1\t('new york', 'rent')\n2\t[u'new york', u'bus']\n")
    assert Corpus.read(path).vocabulary == ["bus", "new york", "rent"]


def test_documents_in_numbered_paragraphs_are_no_batches(write, tmp_path):
    for name in "ab":
        write(f"{name}.txt", "".join(f"{number}.\t{text}\n" for number, text in enumerate(TEXTS, 1)))
    assert Corpus.read(tmp_path).ids == ["a.txt", "b.txt"]


@pytest.mark.parametrize("text", ["café crème", "it’s 😀", "да нет", "привет мир"])
def test_utf_8_that_was_encoded_twice_is_mended(write, text):
    twice = text.encode().decode("latin-1")
    corpus = Corpus.read(
        write("a.json", json.dumps({"messages": [{"name": twice, "content": twice}] * 2})), column="content"
    )
    assert corpus.excerpts == corpus.metadata["name"].tolist() == [text] * 2


def test_sound_latin_letters_stay(write):
    texts = ["un CAFÉ\u00a0!", "»der Spaß«"]
    assert Corpus.read(write("a.json", json.dumps([{"text": text} for text in texts]))).excerpts == texts


@pytest.mark.parametrize(
    "footer", ["Source: ONS,,", ",,\nExported on 3 May by the office,,\n* weighted,,", "Total,9,\nN = 4,,"]
)
def test_remarks_under_a_table_are_no_documents(write, footer):
    rows = [f"{row},30,{text}" for row, text in enumerate(TEXTS)]
    corpus = Corpus.read(write("a.csv", "\n".join(["id,age,text", *rows, "last one,,", footer])))
    assert corpus.excerpts == [*TEXTS, ""]
    assert any("as a remark under the table" in note for note in corpus.notes)
