import json

import numpy as np
import pytest
import torch

import torchmep
from experiments.benchmarks.barrier_errors import double_well, joined, ring
from torchmep import FunctionModel, InputError, StochasticModel, StringConfig, StringPath
from torchmep.core.storage import from_bytes, to_bytes
from torchmep.paths.estimation import estimate_barrier
from torchmep.trainers.checkpoint import digest
from torchmep.trainers.events import Progress

SHORT = {"beads": 3, "schedule": "fixed", "iterations": 20}


def connected(function, a, b, **settings):
    ends = StochasticModel(function, a), StochasticModel(function, b)
    return torchmep.connect(*ends, string=StringConfig(**SHORT | settings))


def test_a_noisy_double_well_has_its_barrier_and_nothing_calls_it_proved(tmp_path):
    problem, state = double_well(0.1), torch.get_rng_state()
    link = joined(problem, beads=3)
    assert torch.get_rng_state().equal(state)
    assert (link.verdict, link.certified) == ("barrier", False)
    assert abs(link.barrier - problem.barrier) < 2 * link.barrier_error < 0.1
    assert "standard error" in str(link)
    assert "proved" not in str(link)
    assert json.loads(json.dumps(link.scalars()))["barrier_error"] == link.barrier_error
    link.save(tmp_path / "link")
    assert str(torchmep.load(tmp_path / "link", model=link.path.models[0])) == str(link)


def test_a_noisy_ring_is_flat_by_the_closed_form_too():
    link = joined(ring(0.05), beads=7, flat=0.02)
    assert link.verdict == "flat"
    assert link.line_barrier == pytest.approx(0.98, abs=0.1)
    squares = np.array([link.path.at(t).x.square().sum().item() for t in np.linspace(0, 6, 61)])
    assert ((squares - 0.99) ** 2).max() < 0.02


def test_two_errors_cover_the_true_barrier_nine_times_in_ten():
    problem = double_well(0.2)
    optimum = (1 - 3 * 0.2**2) ** 0.5
    path = StringPath([StochasticModel(problem.function, [side * optimum, 0]) for side in (-1, 1)])
    found = [estimate_barrier(path, None, (seed,), flat=0, tolerance=0, most_draws=8) for seed in range(40)]
    scores = np.array([(each.barrier - problem.barrier) / each.error for each in found])
    assert np.mean(np.abs(scores) <= 2) >= 0.9
    assert scores.std() > 0.4  # and not by being wide


def test_a_barrier_too_near_the_level_is_inconclusive_and_says_what_is_excluded():
    link = joined(double_well(0.3), **SHORT, flat=0.53, draws=64)
    assert (link.verdict, link.converged, link.details["draws"]) == ("inconclusive", False, 64)
    assert f"over {link.barrier + 2 * link.barrier_error:.3g} nats is excluded" in link.reason


def test_every_step_has_fresh_noise_and_no_score_has_a_steps():
    noise = {True: [], False: []}

    def function(x):
        noise[torch.is_grad_enabled()].append(tuple(torch.rand(2).tolist()))
        return -((x**2 - 1) ** 2).sum() + noise[torch.is_grad_enabled()][-1][0]

    connected(function, [-1], [1])
    assert len(set(noise[True])) == len(noise[True]) == 3 * 20  # the ends too
    assert not set(noise[True]) & set(noise[False])


def test_ends_that_are_still_rising_do_not_hide_the_dip():
    def slope(x):  # the beads gain more along x[1] than the wells are deep
        return -((x[0] ** 2 - 1) ** 2) + 10 * x[1] + 0.01 * torch.randn(()) * x[0]

    link = connected(slope, [-1, 0], [1, 0], iterations=60, flat=0.5)
    assert (link.verdict, link.barrier) == ("barrier", pytest.approx(1, abs=0.1))
    assert min(link.end_gains) > 5
    pinned = connected(lambda x: 10 * x[1] + 0 * x[0], [-1, 0], [1, 0], relax=False)
    assert (pinned.verdict, pinned.end_shifts) == ("inconclusive", (0, 0))
    assert "not optima" in pinned.reason


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_units_do_not_matter(scale):
    problem = double_well(0.1)
    link = connected(lambda x: scale * problem.function(x / scale), [-scale, 0], [scale, 0])
    assert (link.verdict, link.barrier / scale) == ("barrier", pytest.approx(problem.barrier, abs=0.1))


def test_a_run_resumed_in_a_later_round_equals_an_unbroken_one():
    ends, states = [StochasticModel(double_well(0.1).function, [side, 0]) for side in (-1, 1)], []

    def keep(event):
        if isinstance(event, Progress) and (event.stage, event.done) == ("string", 255):
            states.append(to_bytes(event.state()))

    string = StringConfig(beads=3, iterations=260)
    unbroken = torchmep.StringTrainer(string, [keep]).run(*ends)
    resumed = torchmep.StringTrainer(string).run(*ends, resume=from_bytes(states[0]))
    assert (digest(resumed.path.models), resumed.barrier) == (digest(unbroken.path.models), unbroken.barrier)


def seeded(x):
    return (x * torch.randn(1, generator=torch.Generator().manual_seed(0)) - x**2).sum()


@pytest.mark.parametrize(
    "function", [seeded, lambda x: x.sum() * torch.randn(()), lambda x: x.sum() + np.random.rand()]
)
def test_a_noisy_function_given_to_function_model_is_named(function):
    state = torch.get_rng_state()
    with pytest.raises(InputError, match=r"noisy.*StochasticModel"):
        torchmep.connect(FunctionModel(function, [1]), FunctionModel(function, [2]))
    assert torch.get_rng_state().equal(state)


def test_bad_functions_are_refused():
    for function, message in (
        (seeded, "fixes its own seed"),
        (lambda x: x.detach().sum(), "no gradient"),
        (lambda x: (x * torch.randn(1)).sum().log(), "finite"),
    ):
        with pytest.raises(InputError, match=message):
            connected(function, [1], [2])
    with pytest.raises(InputError, match="same function"):
        torchmep.connect(StochasticModel(torch.sum, [2]), StochasticModel(torch.norm, [-2]))
