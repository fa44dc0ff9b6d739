import shutil
from dataclasses import replace

import numpy as np
import pytest

import torchmep
from tests.reports.pages import GROUPS, MARKUP, URL, Visit


@pytest.fixture(scope="session")
def marked_up():
    """A survey with markup in every word and document, and in a column's name."""
    corpus = torchmep.synthetic(documents=120)
    words = np.array([f"<i>{word}</i></script>" for word in corpus.vocabulary])
    texts = [words[np.repeat(row.indices, row.data)].tolist() for row in corpus.counts]
    metadata = {
        MARKUP: GROUPS * (120 // len(GROUPS)),
        "year": np.arange(120) // 6 + 2000,
        "side": ["=a", "b"] * 60,
    }
    corpus = torchmep.Corpus.from_texts(
        texts, ids=[f"{URL}{row}/text" for row in range(120)], metadata=metadata
    )
    string = torchmep.StringConfig(beads=7, iterations=40)
    survey = torchmep.survey(corpus, 4, runs=3, by=MARKUP, string=string)
    return replace(survey, recommended=survey.recommended.renamed({1: MARKUP}))


@pytest.fixture(scope="session")
def report(marked_up, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    torchmep.write_report(marked_up, path, columns=["id"], effects="side + year")
    return path


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=chromium, args=["--disable-quic", "--disable-gpu"]
        ).new_page()


@pytest.fixture
def visit(browser):
    """Opens a page. It must raise no error, and ask for nothing but its own file."""
    with Visit(browser) as opened:
        yield opened
