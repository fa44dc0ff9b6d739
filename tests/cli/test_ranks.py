"""Real processes, which meet through a file and talk over loopback only."""

import os
import signal
import subprocess
import sys
import time

import pytest
import torch
import torch.distributed as dist

import torchmep
from tests.helpers import same_parameters
from torchmep.cli.main import main
from torchmep.trainers.ranks import RankLost

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface")
FIT = [
    "fit",
    "data.path=store",
    "svi.sweeps=10",
    "svi.passes=40",
    "svi.batch_size=50",
]


def launch(folder, *arguments, **variables):
    meeting = folder / f"meeting-{time.monotonic_ns()}"
    shared = {"WORLD_SIZE": "2", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    shared |= {"TORCHMEP_RENDEZVOUS": meeting.as_uri()} | variables
    return [
        subprocess.Popen(
            [sys.executable, "-m", "torchmep", *arguments],
            cwd=folder,
            env=os.environ | shared | {"RANK": str(rank)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for rank in range(2)
    ]


def finish(ranks):
    try:
        return [(rank.communicate(timeout=120)[0], rank.returncode) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()


def test_two_ranks_fit_what_one_does_and_survive_a_death(corpus, tmp_path):
    store = torchmep.prepare(corpus, tmp_path / "store")
    ranks = launch(tmp_path, *FIT, "checkpoint_seconds=0", "hydra.run.dir=run")
    checkpoint = torchmep.Checkpoint(tmp_path / "run" / "checkpoint-model.safetensors")
    while ranks[0].poll() is None and "step" not in (checkpoint.load() or {}):
        time.sleep(0.01)
    ranks[1].kill()
    (message, status), _ = finish(ranks)
    assert status == 2
    assert "lost another rank" in message
    assert "resume=" in message

    first, second = finish(launch(tmp_path, "fit", "resume=run"))
    assert (first[1], second) == (0, ("", 0))
    assert not (tmp_path / "outputs").exists()
    alone = torchmep.fit(store.split(0.1)[0], svi=torchmep.SVIConfig(sweeps=10, passes=40, batch_size=50))
    together = torchmep.load(tmp_path / "run" / "fits" / "model.safetensors")
    assert same_parameters(together, alone)


def test_two_ranks_connect_a_corpus_in_memory(tmp_path):
    settings = "svi.batch_size=1", "data.documents=40", "string=fixed", "string.iterations=1"
    assert [status for _, status in finish(launch(tmp_path, "connect", *settings, "hydra.run.dir=run"))] == [
        0,
        0,
    ]
    alone = torchmep.fit(torchmep.synthetic(40).split(0.1)[0], seed=1, svi=torchmep.SVIConfig(batch_size=1))
    together = torchmep.load(tmp_path / "run" / "fits" / "fit_b.safetensors")
    assert same_parameters(together, alone)


def test_a_large_batch_in_pieces_takes_the_step_of_the_whole(corpus, tmp_path, monkeypatch):
    store, svi = torchmep.prepare(corpus, tmp_path / "store"), torchmep.SVIConfig(sweeps=5, batch_size=300)
    whole = torchmep.fit(store, 3, svi=svi)
    monkeypatch.setattr("torchmep.models.conjugate.learner._PIECE", 70)
    pieced = torchmep.fit(store, 3, svi=svi)
    assert not pieced.lam.equal(whole.lam)
    torch.testing.assert_close(pieced.lam, whole.lam, rtol=1e-5, atol=0)


def test_a_survey_ends_when_a_rank_falls_silent_and_keeps_its_chains(cli, tmp_path):
    survey = "survey", "data.documents=120", "model.topics=4", "runs=8", "paths=false", "svi.sweeps=12"
    ranks = launch(tmp_path, *survey, "hydra.run.dir=run", TORCHMEP_TIMEOUT="3")
    while ranks[0].poll() is None and len(list(tmp_path.glob("run/checkpoint-survey/chains_*"))) < 4:
        time.sleep(0.002)
    ranks[1].send_signal(signal.SIGSTOP)  # like a machine that is cut off, it closes no connection
    try:
        ((message, status),) = finish(ranks[:1])
    finally:
        ranks[1].kill()
        finish(ranks[1:])
    assert status == 2
    assert "lost another rank" in message
    assert len(list(tmp_path.glob("run/checkpoint-survey/chains_*"))) >= 4

    assert cli("survey", "resume=run")[0] == cli(*survey, "hydra.run.dir=alone")[0] == 0
    for name in "topics.csv", "documents.csv", "stability.csv":
        assert (tmp_path / "run" / name).read_bytes() == (tmp_path / "alone" / name).read_bytes()


def test_the_loss_of_a_rank_saves_the_last_step(corpus, tmp_path, monkeypatch):
    svi, step = torchmep.SVIConfig(sweeps=3), torchmep.LDAVariational.learner_type.step

    def fail_at_the_third(learner, batch):
        if learner.steps == 2:
            raise RankLost
        step(learner, batch)

    monkeypatch.setattr(torchmep.LDAVariational.learner_type, "step", fail_at_the_third)
    with pytest.raises(RankLost):
        torchmep.fit(corpus, 3, svi=svi, checkpoint=tmp_path / "state.safetensors")
    assert torchmep.Checkpoint(tmp_path / "state.safetensors").load()["step"] == 2


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ("RANK=0 WORLD_SIZE=2", "MASTER_ADDR is not set"),
        ("RANK=1 WORLD_SIZE=2 MASTER_ADDR=localhost", "MASTER_PORT is not set"),
        ("RANK=1 WORLD_SIZE=2 MASTER_ADDR=localhost MASTER_PORT=70000", "MASTER_PORT='70000'"),
        ("RANK=1", "WORLD_SIZE is not set"),
        ("WORLD_SIZE=2", "RANK is not set"),
        ("RANK=2 WORLD_SIZE=2", "from 0 to 1"),
        ("RANK=0 WORLD_SIZE=two", "WORLD_SIZE='two'"),
        ("RANK=0 WORLD_SIZE=2 TORCHMEP_RENDEZVOUS=file://{}/missing/meeting", "does not exist"),
        ("RANK=0 WORLD_SIZE=2 TORCHMEP_RENDEZVOUS=meeting", "cannot join"),
        ("RANK=0 WORLD_SIZE=2 TORCHMEP_RENDEZVOUS=meeting LOCAL_RANK=x", "LOCAL_RANK='x'"),
        ("RANK=0 WORLD_SIZE=2 TORCHMEP_RENDEZVOUS=meeting TORCHMEP_TIMEOUT=1m", "TORCHMEP_TIMEOUT='1m'"),
    ],
)
def test_half_set_or_malformed_variables_give_one_line(variables, cause, tmp_path, monkeypatch, capsys):
    for name in "RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT":
        monkeypatch.delenv(name, raising=False)
    for variable in variables.split():
        monkeypatch.setenv(*variable.format(tmp_path).split("=", 1))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["torchmep", "fit"])
    with pytest.raises(SystemExit, match="2"):
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_a_group_without_a_cpu_back_end_is_named_as_the_cause(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("cuda:gloo", (tmp_path / "meeting").as_uri(), world_size=1, rank=0)
    try:
        monkeypatch.setattr(dist, "get_world_size", lambda group: 2)
        with pytest.raises(torchmep.InputError, match="no back end for the CPU, only cuda:gloo"):
            torchmep.fit(corpus, 2, distributed=True)
    finally:
        dist.destroy_process_group()
