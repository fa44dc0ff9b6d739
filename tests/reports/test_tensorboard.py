import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html

import torchmep


def logs(folder):
    return EventAccumulator(str(folder)).Reload()


def test_a_fit_logs_a_rising_elbo_and_its_settings(corpus, tmp_path):
    model = torchmep.fit(corpus, 6, log_dir=tmp_path, svi=torchmep.SVIConfig(start="random"))
    curve = [point.value for point in logs(tmp_path).Scalars("fit/elbo_per_token")]
    final = model.value(corpus) / corpus.tokens
    assert curve[0] < curve[-1] <= final
    assert logs(tmp_path).Scalars("final/elbo_per_token")[0].value == pytest.approx(final)
    assert logs(tmp_path).PluginTagToContent("hparams")


def test_a_string_logs_beads_barrier_and_profiles(corpus, fits, tmp_path):
    link = torchmep.connect(*fits, corpus, log_dir=tmp_path)
    main = logs(tmp_path)
    assert sum(tag.startswith("string_beads/") for tag in main.Tags()["scalars"]) >= 15
    barriers = [point.value * corpus.tokens for point in main.Scalars("string/barrier_per_token")]
    assert [barriers[0], barriers[-1]] == pytest.approx([link.line_barrier, link.barrier], rel=1e-5)
    assert len(main.Images("path/profile")) >= 3
    line = logs(tmp_path / "nodes_at_0000").Scalars("path/elbo_by_arc_length")
    expected = (link.line.elbo - min(link.end_elbos)) / corpus.tokens
    np.testing.assert_allclose([point.value for point in line], expected, atol=1e-7)
    assert (line[0].step, line[-1].step) == (0, 1000)


def test_words_stay_text(tmp_path):
    words = ["__init__", "a|b", "<b>bold</b>", "[x](y)", "`z`"]
    torchmep.fit(torchmep.Corpus.from_counts(np.ones((3, 5)), words), 1, log_dir=tmp_path)
    text = logs(tmp_path).Tensors("topics/text_summary")[0].tensor_proto.string_val[0]
    page = markdown_to_safe_html(text)
    assert page.count("<td>") == 3
    assert not any(tag in page for tag in ("<b>", "<strong>", "<a ", "<code>"))
