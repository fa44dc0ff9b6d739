import signal

import pytest

import torchmep
from tests.helpers import same_parameters
from torchmep import Checkpoint, InputError, StringConfig, SVIConfig
from torchmep.trainers.events import Progress


class Killed(Exception):
    pass


def with_kills(run, path, every):
    """Run again and again, saving at every `every`-th safe point and dying right after it."""
    for attempt in range(500):
        seen = []

        def kill(event, seen=seen):
            if isinstance(event, Progress):
                seen.append(event)
                if len(seen) == every:
                    Checkpoint(path, 0)(event)
                    raise Killed

        try:
            return run(callbacks=[kill], checkpoint=path), attempt
        except Killed:
            continue
    raise AssertionError("no progress")


@pytest.mark.parametrize("svi", [SVIConfig(sweeps=20, passes=2), SVIConfig(start="random", passes=3)])
def test_a_fit_resumes_to_the_same_bits(corpus, tmp_path, svi):
    resumed, kills = with_kills(
        lambda **more: torchmep.fit(corpus, 4, svi=svi, **more), tmp_path / "state", 2
    )
    assert kills > 3
    assert same_parameters(resumed, torchmep.fit(corpus, 4, svi=svi))


def test_a_string_resumes_to_the_same_bits(corpus, fits, tmp_path):
    string = StringConfig(beads=6, flat=1e-6, iterations=120, align=False)  # several rounds
    unbroken = torchmep.connect(*fits, corpus, string=string)
    resumed, kills = with_kills(
        lambda **more: torchmep.connect(*fits, corpus, string=string, **more), tmp_path / "s", 7
    )
    assert kills > 10
    assert len(unbroken.path) > 6
    assert resumed.scalars() == unbroken.scalars()
    assert same_parameters(resumed.path, unbroken.path)


def test_the_search_for_the_pass_resumes_too(tmp_path):
    ends = [
        torchmep.FunctionModel(lambda p: -((p[0] ** 2 - 1) ** 2) - (p[1] - p[0] ** 3) ** 2, [x, x])
        for x in (-1, 1)
    ]
    string = StringConfig(beads=5)
    resumed, _ = with_kills(lambda **more: torchmep.connect(*ends, string=string, **more), tmp_path / "s", 23)
    assert resumed.saddle_converged
    assert resumed.scalars() == torchmep.connect(*ends, string=string).scalars()


def test_ctrl_c_saves_and_other_jobs_are_refused(corpus, tmp_path):
    def press(event):
        if isinstance(event, Progress) and event.done == 5:
            signal.raise_signal(signal.SIGINT)

    path = tmp_path / "state"
    with pytest.raises(KeyboardInterrupt):
        torchmep.fit(corpus, 4, callbacks=[press], checkpoint=path)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert Checkpoint(path).load()["done"] == 5
    with pytest.raises(InputError, match="topics=4, not 5"):
        torchmep.fit(corpus, 5, checkpoint=path)
    with pytest.raises(InputError, match="other data"):
        torchmep.fit(torchmep.synthetic(seed=1), 4, checkpoint=path)
