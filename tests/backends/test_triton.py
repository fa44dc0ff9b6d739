"""Every Triton kernel against the torch reference: on a GPU if there is one, and else in Triton's interpreter.

Triton chooses between the two when it is imported, so the interpreter and the compiler each get a process.
"""

import os
import subprocess
import sys
from functools import partial
from importlib.util import find_spec
from pkgutil import resolve_name
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix

from torchmep.backends import choice
from torchmep.backends.counts import SparseCounts
from torchmep.backends.protocol import Boosts, Shapes
from torchmep.backends.torch.backend import TorchBackend
from torchmep.core.errors import InputError

pytestmark = pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")
IS_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = "cuda" if torch.cuda.is_available() and not IS_INTERPRETED else "cpu"
REFERENCE = TorchBackend()
BOOSTS = Boosts(torch.tensor([2, 9]), torch.tensor([1, 0]), torch.tensor([900.3, 700.0], dtype=torch.float64))


@pytest.fixture
def backend():
    if DEVICE == "cpu" and not IS_INTERPRETED:
        pytest.skip("runs in the interpreter's process")
    return resolve_name(choice.BACKENDS["triton"][0])()


def sparse(counts):
    return SparseCounts.from_matrix(csr_matrix(counts))


def small_counts(weight):
    """The first document is empty, and the last word is never used."""
    return sparse(np.array([[0, 0, 0, 0], [3, 40, 1, 0], [0, 2, 20, 0], [1, 1, 1, 0]], np.int32) * weight)


def random_beads(number, topics, dtype, prior, device):
    random = np.random.default_rng(0)
    shapes = (prior + random.gamma(0.1, 3, (2, 4, topics)) for _ in range(number))
    pairs = (torch.tensor(pair, dtype=dtype, device=device) for pair in shapes)
    # λ lies by words in SVI, and by topics in a model.
    return [
        Shapes(lam.T if index else lam.T.contiguous(), gamma, lam.sum(0).log1p())
        for index, (lam, gamma) in enumerate(pairs)
    ]


def assert_close(ours, theirs, dtype):
    tolerance = 1e-4 if dtype == torch.float32 else 1e-10
    torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance, check_device=False)


@pytest.mark.parametrize(
    ("topics", "dtype", "prior", "weight", "steps"),
    [(1, torch.float32, 0.1, 1, 0), (5, torch.float32, 0.1, 0.37, 3), (18, torch.float64, 1e-3, 1, 0)],
)
def test_kernels_update_beads_as_the_reference_does(
    backend, topics, dtype, prior, weight, steps, monkeypatch
):
    monkeypatch.setattr("torchmep.backends.triton.assignments._PIECE", 2)
    bases, results = (prior, prior * torch.linspace(1, 2, topics, dtype=torch.float64)), []
    for each, device in (backend, DEVICE), (REFERENCE, "cpu"):
        beads, options = (
            random_beads(2, topics, dtype, prior, device),
            {"with_entropy": True},
        )
        results.append(
            (beads, each.expected_counts(small_counts(weight), beads, bases, local_steps=steps, **options))
        )
    assert_close(*results, dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_kernels_redo_in_log_space_what_underflows(backend, dtype):
    counts, alpha, results = sparse([[3, 0], [1, 2]]), torch.full((2,), 1e-3, dtype=torch.float64), []
    for each, device in (backend, DEVICE), (REFERENCE, "cpu"):
        opposed = torch.tensor([[2**-10, 9.0], [8.0, 2**-10]], dtype=dtype, device=device)
        beads = [Shapes(opposed.clone(), opposed.flip(0), opposed.new_zeros(2)) for _ in range(2)]
        entropy = each.expected_counts(counts, beads[:1], (0.0, alpha), with_entropy=dtype == torch.float64)
        each.infer(counts, beads[1], alpha, 100)
        results.append((beads, entropy))
    assert_close(*results, dtype)
    assert results[0][0][0].lam.sum(0).tolist() == pytest.approx([4, 2])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_kernels_measure_and_move_beads_as_the_reference_does(backend, dtype, monkeypatch):
    monkeypatch.setattr("torchmep.backends.triton.moves._SHARES", 2)
    values, results = 10 ** np.random.default_rng(0).uniform(-4, 4, (5, 2100)), []
    for each, device in (backend, DEVICE), (REFERENCE, "cpu"):
        beads = list(torch.tensor(values, dtype=dtype, device=device))
        slopes = each.digamma_slopes([beads[0], beads[1][:3]], [beads[2], beads[3][:3]])
        each.blend(beads, [1, 1, 3], [0.2, 0.9, 1.0])  # the first two read each other's old place
        each.coast(beads[0], beads[4], 0.8, 1e-4)
        results.append((slopes, beads))
    assert_close(*results, dtype)


@pytest.mark.parametrize("weight", [1, 0.37])
def test_kernels_keep_every_token_and_each_chain_to_itself(backend, weight, monkeypatch):
    monkeypatch.setattr("torchmep.backends.torch.gibbs._GROUPS", 2)
    counts = small_counts(weight)
    together, alone = (backend.chains(counts, 11, seeds, DEVICE, BOOSTS) for seeds in ([3, 4], [4]))
    alpha, eta = torch.linspace(0.1, 2, 22).view(2, 11), torch.tensor([1.0, 0.1])
    for number in range(2):
        together.sweep(number, alpha, eta, 1.0, momentum=True)
        alone.sweep(number, alpha[1:], eta[1:], 1.0, momentum=True)
    assert together.tokens(1).topic.equal(alone.tokens(0).topic)
    recounted = REFERENCE.chains(counts, 11, [0], DEVICE, BOOSTS)
    recounted.deal(0, together.tokens(1).topic)
    assert together.by_word[1].equal(recounted.by_word[0])
    assert together.by_document[1].equal(recounted.by_document[0])


def test_kernels_sweep_a_batch_of_different_corpora_as_each_alone(backend, monkeypatch):
    monkeypatch.setattr("torchmep.backends.torch.gibbs._GROUPS", 2)
    corpora = small_counts(1), sparse([[0, 7, 0, 300], [2, 0, 0, 1]]), small_counts(0.37)
    alpha, eta = torch.linspace(0.1, 2, 15).view(3, 5), torch.tensor([1.0, 0.1, 0.3])
    boosts = None, Boosts(torch.tensor([4]), torch.tensor([3]), torch.tensor([90.0]).double()), None
    members, singles = (
        [backend.chains(corpora[chain], 5, [chain], DEVICE, boosts[chain]) for chain in range(3)]
        for _ in range(2)
    )
    sweeps = backend.together(members), REFERENCE.together(singles)
    for number in range(2):
        for sweep, chains in zip(sweeps, (members, singles), strict=True):
            chains[1].deal(0, (chains[1].tokens(0).topic + 1) % 5)
            sweep(number, alpha, eta, 1.2, True)
    for member, single in zip(members, singles, strict=True):
        torch.testing.assert_close(member.state(), single.state(), rtol=0, atol=0)
        assert member.by_document[0].equal(single.by_document[0])


@pytest.mark.parametrize(("temperature", "momentum"), [(1.0, True), (1.5, False)])
def test_kernels_draw_with_the_references_odds(backend, temperature, momentum, monkeypatch):
    # In a single group, the tokens of one cell that have one topic all draw with the same odds.
    monkeypatch.setattr("torchmep.backends.torch.gibbs._GROUPS", 1)
    monkeypatch.setattr("torchmep.backends.triton.gibbs._DRAWN", 8192)
    counts, shares = sparse(np.tile([[16, 0], [4, 12]], (200, 1))), []
    for each, device in (backend, DEVICE), (REFERENCE, "cpu"):
        chains = each.chains(counts, 11, [0], device, BOOSTS)
        place = torch.arange(6400, device=device) % 32
        for number, dealt in enumerate(
            [place % 11, torch.where(place % 4 == 0, place % 11, 9 * (place // 16))]
        ):
            chains.deal(0, dealt)
            if number or momentum:
                chains.sweep(
                    number, torch.linspace(0.4, 0.05, 11)[None], torch.tensor([20.0]), temperature, momentum
                )
        shares.append(chains.by_document[0].view(200, 2, 11).mean(0).cpu() / 16)
    torch.testing.assert_close(*shares, rtol=0.04, atol=0.015)


def test_kernels_pass_the_check_that_auto_makes(backend, monkeypatch):
    monkeypatch.setattr("torchmep.backends.torch.gibbs._GROUPS", 1)
    backend.check(DEVICE)
    monkeypatch.setattr("torchmep.backends.triton.assignments.Beads.infer", lambda self, steps: None)
    with pytest.raises(ArithmeticError, match="differ"):
        backend.check(DEVICE)


def test_a_triton_that_fails_is_passed_over_or_named(monkeypatch):
    monkeypatch.setattr(choice, "_triton_fault", lambda device: "no C compiler")
    with pytest.warns(UserWarning, match="no C compiler"):
        assert choice.backend_for.__wrapped__("auto", "cuda").name == "torch"
    with pytest.raises(InputError, match="no C compiler; use backend=torch"):
        choice.backend_for.__wrapped__("triton", "cuda")


@pytest.mark.skipif(DEVICE == "cuda", reason="the kernels run on the GPU")
def test_without_a_gpu_they_are_interpreted_and_compiled(tmp_path):
    interpret = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        __file__,
        "-k",
        "test_kernels",
    ]
    settings = os.environ | {"TRITON_CACHE_DIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with (
        subprocess.Popen(interpret, env=settings | {"TRITON_INTERPRET": "1"}, **output) as interpreter,
        subprocess.Popen([sys.executable, __file__], env=settings, **output) as compiler,
    ):
        interpreted, compiled = interpreter.communicate()[0], compiler.communicate()[0]
    assert interpreter.returncode == 0 and "skipped" not in interpreted, interpreted
    kernels = (
        "_weigh",
        "_infer",
        "_expect",
        "_collect",
        "_slopes",
        "_blend",
        "_coast",
        "_show",
        "_draw",
        "_move",
    )
    assert set(compiled.splitlines()) == {f"{name} sm_{sm}" for name in kernels for sm in (80, 90)}, compiled


def compile_every_kernel(sm):
    """With the arguments that the back end gives it, for a GPU that is not there."""
    from triton.backends.compiler import GPUTarget
    from triton.runtime import JITFunction, driver

    def build(kernel, *arguments, **options):
        if JITFunction.run(kernel, *arguments, grid=(1,), warmup=True, **options).asm["cubin"]:
            print(f"{kernel.__name__} sm_{sm}")

    driver.set_active(
        Mock(get_current_device=lambda: sm, get_current_target=lambda: GPUTarget("cuda", sm, 32))
    )
    JITFunction.__getitem__ = lambda kernel, grid: partial(build, kernel)
    backend, counts = resolve_name(choice.BACKENDS["triton"][0])(), small_counts(1)
    beads, alpha = random_beads(3, 100, torch.float32, 0.1, "cpu"), torch.ones(100)
    gammas = [bead.gamma for bead in beads]
    backend.expected_counts(counts, beads, (0.1, alpha), local_steps=1, with_entropy=True)
    backend.digamma_slopes(gammas, gammas)
    backend.blend(gammas, [0], [0.5])
    backend.coast(gammas[0], gammas[1], 0.8, 0.1)
    backend.chains(counts, 100, [0], "cpu").sweep(0, alpha[None], alpha[:1], 1.0, momentum=True)


if __name__ == "__main__":
    compile_every_kernel(80)
    compile_every_kernel(90)
