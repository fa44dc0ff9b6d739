import numpy as np
import pytest
from tensorboard.backend.event_processing.data_provider import MultiplexerDataProvider
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.context import RequestContext
from tensorboard.plugin_util import markdown_to_safe_html
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.hparams.api_pb2 import GetExperimentRequest
from tensorboard.plugins.hparams.backend_context import Context
from tensorboard.plugins.hparams.get_experiment import Handler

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
    assert [file for file in tmp_path.iterdir() if file.is_dir()] == []
    for tag, profile in ("elbo", link.profile), ("straight_line", link.line):
        curve = main.Scalars(f"path/{tag}_by_arc_length")
        steps, heights = np.array([(point.step, point.value) for point in curve]).T
        assert (steps[0], steps[-1], np.diff(steps).min()) == (0, 1000, 1)
        expected = (profile.elbo - min(link.end_elbos)) / corpus.tokens
        np.testing.assert_allclose(
            np.interp(1000 * profile.arc_length, steps, heights), expected, atol=np.ptp(expected) / 50
        )


def test_hparams_has_the_figures_of_every_kind_of_job(tmp_path):
    for job, figure in ("fit", "perplexity"), ("connect", "barrier"):
        torchmep.TensorBoardLogger(tmp_path / job).hyperparameters({f"{job}.seed": 1}, {figure: 2.0})
    runs = EventMultiplexer().AddRunsFromDirectory(str(tmp_path)).Reload()
    context = Context(TBContext(data_provider=MultiplexerDataProvider(runs, str(tmp_path))))
    columns = Handler(RequestContext(), context, "", GetExperimentRequest()).run()
    assert {info.name for info in columns.hparam_infos} == {"fit.seed", "connect.seed"}
    tags = [info.name.tag for info in columns.metric_infos]
    assert tags == ["at_a_glance/perplexity", "final/barrier", "final/perplexity"]


def test_words_stay_text(tmp_path):
    words = ["__init__", "a|b", "<b>bold</b>", "[x](y)", "`z`"]
    torchmep.fit(torchmep.Corpus.from_counts(np.ones((3, 5)), words), 1, log_dir=tmp_path)
    text = logs(tmp_path).Tensors("topics/text_summary")[0].tensor_proto.string_val[0]
    page = markdown_to_safe_html(text)
    assert page.count("<td>") == 3
    assert not any(tag in page for tag in ("<b>", "<strong>", "<a ", "<code>"))
