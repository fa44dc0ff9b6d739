import torchmep
from torchmep.reports.methods import methods


def test_a_stores_sweeps_are_named_for_a_model_relaxed_on_a_sample(corpus, tmp_path):
    store, on_sample = torchmep.prepare(corpus, tmp_path / "store"), torchmep.fit(corpus.sample(10), 3)
    assert "72 collapsed Gibbs sweeps" in methods(on_sample, store, torchmep.SVIConfig(), None, None)
