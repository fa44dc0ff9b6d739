import numpy as np
import pytest

import torchmep
from tests.helpers import same_parameters
from torchmep.analysis.ensemble import Chain, Ensemble
from torchmep.backends.torch.backend import TorchBackend
from torchmep.core.storage import from_bytes, to_bytes
from torchmep.models.config import Recipe
from torchmep.trainers.cache import Cache
from torchmep.trainers.learner import Start

SMALL = torchmep.synthetic(40, 60)
RECIPE = Recipe("lda", {"topics": 4}, 0, torchmep.SVIConfig(sweeps=8))


@pytest.fixture(scope="module")
def chains():
    topics = torchmep.fit(SMALL, 3).as_topics()
    return [
        Chain(np.arange(30)),
        Chain(np.arange(5, 40), settings={"alpha": "auto"}),
        Chain(start=Start(topics), seed=7),
        Chain(np.arange(30), temperature=1.2),
        Chain(start=Start(topics, is_swept=False), settings={"topics": 3}),
    ]


def test_chains_in_a_batch_equal_those_fitted_one_by_one(chains, device, tmp_path, monkeypatch):
    backend = "torch" if device == "cpu" else "triton"
    ensemble = Ensemble(torchmep.LDAVariational, RECIPE, device, backend, Cache(tmp_path))
    monkeypatch.setattr(Ensemble, "is_on_gpu", False)
    alone = ensemble.fits("stage", SMALL, chains)
    for number in 0, 1, 2, 4:
        (tmp_path / f"stage_{number}.safetensors").unlink()

    sizes, together = [], TorchBackend.together
    monkeypatch.setattr(TorchBackend, "together", lambda *both: sizes.append(len(both[1])) or together(*both))
    monkeypatch.setattr(Ensemble, "is_on_gpu", True)
    assert all(map(same_parameters, ensemble.fits("stage", SMALL, chains), alone))
    assert sizes == [3] or device != "cpu"


def test_a_chain_is_the_same_after_its_journey_to_another_rank(chains):
    sent = [Chain.from_record(from_bytes(to_bytes(chain.record()))) for chain in chains]
    ensemble = Ensemble(torchmep.LDAVariational, RECIPE)
    assert all(map(same_parameters, *(ensemble.fits("stage", SMALL, each) for each in (chains, sent))))
