"""Beads on disk give what beads in memory give, and leave nothing behind."""

import gc
import shutil

import numpy as np
import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import torchmep
from tests.helpers import same_parameters
from torchmep import InputError, StringConfig
from torchmep.core import scratch, storage
from torchmep.core.scratch import Scratch, copy_of, scratch_of
from torchmep.core.threads import using_threads
from torchmep.trainers.events import PathForecast, Progress


def on_disk(folder):
    return StringConfig(memory=1e-4, scratch=str(folder))


def assert_same(first, second):
    assert first.scalars() == second.scalars()
    assert np.array_equal(first.profile.floor, second.profile.floor)
    assert all(map(same_parameters, first.path.models, second.path.models))


def open_files_in(folder):
    gc.collect()
    return [region.path for region in psutil.Process().memory_maps(False) if str(folder) in region.path]


def test_a_store_on_disk_gives_exactly_what_memory_gives(corpus, fits, link, tmp_path):
    store, events = torchmep.prepare(corpus, tmp_path / "store"), []
    with using_threads(3):
        streamed = torchmep.connect(*fits, store, string=on_disk(tmp_path), callbacks=[events.append])
    assert_same(streamed, link)
    assert "_whole" not in vars(store)
    assert scratch_of(streamed.path.models[3].gamma).in_memory <= 1e5
    assert isinstance(events[0], PathForecast)
    assert "300 documents" in str(events[0])
    assert "string.sample" in str(events[0])
    assert [file.name for file in tmp_path.iterdir()] == ["store"]


def test_gamma_is_inferred_for_a_store_a_block_at_a_time(corpus, fits, tmp_path, monkeypatch):
    monkeypatch.setattr("torchmep.corpus.store.corpus._BLOCK_DOCUMENTS", 70)
    stored, held = (whole.split(0.2)[0] for whole in (torchmep.prepare(corpus, tmp_path / "store"), corpus))
    first, second = fits[0].for_corpus(stored), fits[0].for_corpus(held)
    assert same_parameters(first, second)
    assert first.value(stored) == second.value(held)


def test_a_store_streams_under_models_that_know_other_words(corpus, fits, tmp_path):
    store, ends = (
        torchmep.prepare(corpus, tmp_path / "store"),
        [fit.restricted_to(corpus.vocabulary[:99:-1]) for fit in fits],
    )
    string = StringConfig(schedule="fixed", iterations=2, beads=4, better=False)
    streamed, held = (torchmep.connect(*ends, data, string=string) for data in (store, corpus))
    assert_same(streamed, held)
    assert streamed.observations == corpus.counts[:, 100:].sum()
    assert "_whole" not in vars(store) | vars(streamed.data)


@pytest.mark.skipif(not psutil.LINUX, reason="reads the process's maps")
@pytest.mark.parametrize("stage", ["relaxing the ends", "string", "certifying"])
def test_an_interrupted_path_frees_its_disk_and_resumes_under_another_budget(
    corpus, fits, link, tmp_path, monkeypatch, stage
):
    def stop(event):
        if isinstance(event, Progress) and event.stage == stage and event.done > 10:
            checkpoint.save(event)
            assert open_files_in(folder)
            raise KeyboardInterrupt

    monkeypatch.setattr(storage, "_LARGE", 0)
    monkeypatch.setattr(scratch, "_WATCH_SECONDS", 0.001)
    checkpoint, folder = torchmep.Checkpoint(tmp_path / "state"), tmp_path / "scratch"
    folder.mkdir()
    with pytest.raises(KeyboardInterrupt):
        torchmep.connect(*fits, corpus, string=on_disk(folder), callbacks=[stop])
    assert not list(folder.iterdir())
    assert_same(torchmep.connect(*fits, corpus, checkpoint=checkpoint), link)
    assert not open_files_in(folder)


def test_too_little_disk_is_refused_before_any_work(corpus, fits, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"string\.scratch"):
        torchmep.connect(*fits, corpus, string=on_disk(tmp_path / "missing"))
    usage, events = shutil.disk_usage(tmp_path)._replace(free=10**6), []
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match=r"of disk .* string\.sample"):
        torchmep.connect(*fits, corpus, string=on_disk(tmp_path), callbacks=[events.append])
    assert not events


def test_the_links_of_a_survey_reuse_one_room(corpus, tmp_path, monkeypatch):
    taken, new_file = [], Scratch._new_file
    monkeypatch.setattr(Scratch, "_new_file", lambda *given: taken.extend(made := new_file(*given)) or made)
    string = StringConfig(schedule="fixed", beads=20, iterations=1, memory=1e-4, scratch=str(tmp_path))
    fits = [torchmep.fit(corpus, 10, seed=seed) for seed in range(3)]
    links = torchmep.survey(corpus, fits=fits, string=string).landscape.links
    assert len(links) >= 4
    assert sum(buffer.size for buffer in taken) < 4 * string.beads * fits[0].bead_bytes()


def test_the_default_budget_follows_the_free_memory(corpus, fits, monkeypatch):
    monkeypatch.setattr("torchmep.trainers.room.usable_memory", lambda: 200_000)
    link = torchmep.connect(*fits, corpus, string=StringConfig(schedule="fixed", iterations=1, better=False))
    assert not link.sampled
    assert scratch_of(link.path.models[3].gamma).in_memory <= 100_000


def test_a_large_path_is_saved_small_and_loads_whole(corpus, fits, tmp_path, monkeypatch):
    monkeypatch.setattr("torchmep.trainers.string._LARGE_BEAD", 0)
    link = torchmep.connect(*fits, corpus, string=StringConfig(better=False))
    assert link.verdict == "flat"
    link.save(tmp_path / "plain")
    monkeypatch.setattr(storage, "_LARGE", 0)
    monkeypatch.setattr("torchmep.core.large_records._PACKED", 100)
    monkeypatch.setattr(scratch, "_PIECE", 2000)
    link.save(tmp_path / "packed")
    assert (tmp_path / "packed").stat().st_size < 0.7 * (tmp_path / "plain").stat().st_size
    loaded = torchmep.load(tmp_path / "packed")
    assert all(map(same_parameters, loaded.path.models, link.path.models))
    assert loaded.certified_at(2.5, corpus).value(corpus) >= min(link.end_elbos) - link.barrier
    (tmp_path / "cut").write_bytes((tmp_path / "packed").read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        torchmep.load(tmp_path / "cut")


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from([1, 1100, 3000])), max_size=40))
def test_room_that_is_reused_never_changes_a_living_tensor(changes):
    room, alive = Scratch(30_000), {}
    for number, (place, size) in enumerate(changes):
        alive[place] = number, copy_of(room.empty([size], torch.float32).fill_(number))[1:]
        assert all((tensor == value).all() for value, tensor in alive.values())
        assert room.in_memory <= 30_000
    room.close()
    alive.clear()
    assert room.in_memory == 0
