import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import torchmep
from tests.helpers import same_parameters
from torchmep.reports.charts.description import Axis, Mark, Panel
from torchmep.reports.contents import file_names
from torchmep.reports.csv_files import Table

QUICK = torchmep.StringConfig(beads=3, iterations=2)
TEXTS = ["cat dog pet fur", "bank loan money rate", "dog cat bark pet", "money bank cash loan"] * 5


class Hill(torchmep.Model):
    def __init__(self, seed=0):
        super().__init__()
        self.x = torch.nn.Parameter(torch.tensor(1.0))

    def elbo(self, data):
        return -(self.x**2)

    def step(self, data):
        self.x.data /= 2


class DrawnHill(Hill):
    def report_plot(self):
        return Panel([Mark("point", self.x.item(), 0)], Axis("$x^$"), Axis())

    def report_tables(self):
        return {"mine.csv": Table.of({"x": [self.x.item()]})}


def exported(result, folder, *data, **options):
    files = torchmep.export(result, folder, *data, **options)
    assert {*files} == {*Path(folder).rglob("[!.]*.*")}
    scalars = json.loads(Path(folder, "result.json").read_bytes())
    return {file.relative_to(folder).parts[0] for file in files} - {"result.json"}, scalars


def contents(folder):
    return {file: file.read_bytes() for file in folder.iterdir()}


def test_a_connection_gives_the_commands_files(cli):
    cli("connect", "model.topics=4", "string.beads=3", "string.iterations=2", "hydra.run.dir=run")
    train = torchmep.synthetic().split(0.1, seed=0)[0]
    names, scalars = exported(torchmep.load("run/path.safetensors"), "python", train)
    work = {"fits", "tensorboard", "job.json", "result.json"}
    assert names == {file.name for file in Path("run").glob("[!.]*")} - work
    for name in names - {"report.html", "path.safetensors", "better.safetensors"}:
        assert Path("python", name).read_bytes() == Path("run", name).read_bytes(), name
    assert scalars["barrier"] == json.loads(Path("run/result.json").read_bytes())["barrier"]


def test_one_fit_is_scored_only_on_documents_that_it_has_not_seen(corpus, fits, tmp_path):
    train, heldout = corpus.split(0.1, seed=0)
    model = torchmep.fit(train, 3)
    names, scalars = exported(model, tmp_path, corpus, heldout=heldout)
    assert names == {"model.safetensors", "topics.csv", "documents.csv", "report.html"}
    assert scalars["perplexity"] == pytest.approx(model.perplexity(heldout))
    assert same_parameters(model, torchmep.load(tmp_path / "model.safetensors"))
    assert pd.read_csv(tmp_path / "documents.csv").heldout.sum() == len(heldout)
    assert exported(model, tmp_path, train, heldout=heldout)[1]["perplexity"] == scalars["perplexity"]
    assert exported(fits[0], tmp_path, corpus, heldout=heldout)[1]["perplexity"] is None


def test_a_surveys_page_keeps_back_what_its_table_has(tmp_path):
    corpus = torchmep.Corpus.from_texts(TEXTS, metadata={"wave": [1, 2] * 10, "phone": ["555-01"] * 20})
    survey = torchmep.survey(corpus, 2, runs=2, by="wave", string=QUICK)
    names, scalars = exported(survey, tmp_path)
    assert {"fits", "stability.csv", "stability.png", "groups.png", "barriers.csv"} <= names
    assert names <= {*file_names("survey")}
    assert scalars["documents"] == 20
    assert "555-01" in (tmp_path / "documents.csv").read_text(encoding="utf-8")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "555-01" not in page
    assert "The paths cover all 20 documents" in page


def test_a_diagnosis_and_a_comparison(fits, tmp_path):
    diagnosis = torchmep.convexity(torchmep.Target.named("quartic"), starts=2)
    names, scalars = exported(diagnosis, tmp_path / "convexity")
    assert names == {"model.safetensors", "optima.csv", "convexity.png", "optima.png"}
    assert scalars["verdict"] == diagnosis.verdict
    names, scalars = exported(torchmep.compare(fits[0], fits[0]), tmp_path / "compare")
    assert (names, scalars["same_topics"]) == ({"compare.csv"}, 10)


def test_a_wrong_argument_is_refused_before_any_file(fits, tmp_path):
    for arguments in [pd.DataFrame()], [fits[0], TEXTS]:
        with pytest.raises(torchmep.InputError):
            torchmep.export(arguments[0], tmp_path / "out", *arguments[1:])
    assert not (tmp_path / "out").exists()


def test_a_loaded_mixture_takes_its_points(tmp_path):
    points = torchmep.three_clusters()
    model = torchmep.fit_mixture(points, 3)
    model.save(tmp_path / "saved")
    torchmep.write_report(torchmep.load(tmp_path / "saved"), tmp_path / "page.html")
    names, _ = exported(torchmep.load(tmp_path / "saved"), tmp_path / "out", points)
    assert names == {"model.safetensors", "model.png", "components.csv", "points.csv", "report.html"}
    means = pd.read_csv(tmp_path / "out/components.csv").mean_x0
    np.testing.assert_allclose(means, model.means[:, 0])


def test_a_users_model_needs_no_hook_and_may_have_both(cli, tmp_path):
    assert exported(Hill(), tmp_path / "plain")[0] == {"model.safetensors", "report.html"}
    assert exported(DrawnHill(), tmp_path / "drawn")[0] >= {"model.png", "mine.csv"}
    assert "$x^$" in (tmp_path / "drawn/report.html").read_text(encoding="utf-8")
    Path("taken").mkdir()
    Path("taken/mine.csv").write_text("notes")
    own = f"model._target_={__name__}.DrawnHill"
    assert cli("fit", own, "hydra.run.dir=run")[0] == 0
    assert pd.read_csv("run/mine.csv").x[0] == pytest.approx(0, abs=0.1)
    assert "would overwrite" in cli("fit", own, "hydra.run.dir=taken")[2]
    assert Path("taken/mine.csv").read_text() == "notes"


@pytest.mark.parametrize("name", ["topics.csv", "result.json", "report.html", ".torchmep-export.json"])
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_file_that_is_not_as_it_was_written_stops_the_whole_export(fits, tmp_path, name, is_edited):
    if is_edited:
        torchmep.export(fits[0], tmp_path)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(torchmep.InputError, match=name):
        torchmep.export(fits[1], tmp_path)
    assert contents(tmp_path) == before


def test_one_fit_needs_no_matplotlib(fits, tmp_path):
    fits[0].save(tmp_path / "saved")
    script = (
        "import sys, torchmep as t; t.export(t.load('saved'), 'out'); sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
