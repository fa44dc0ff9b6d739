import pandas as pd
import pytest

from experiments.studies.common import STUDIES, Setup, run_study


@pytest.mark.parametrize("study", STUDIES)
def test_the_quick_size_gives_the_published_columns(study, tmp_path, request):
    table = run_study(Setup(study, out=str(tmp_path)))
    assert list(table.columns) == list(
        pd.read_csv(request.config.rootpath / f"docs/findings/{study}.csv").columns
    )
    assert (tmp_path / f"{study}.png").read_bytes().startswith(b"\x89PNG")
    if "doubled" in table:  # a proved bound lies above what was seen
        assert (table.doubled >= table.doubled_seen).all()
