"""8. Bahraini's claims. Each row is one measurement."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from matplotlib.figure import Figure
from pandas import DataFrame

import torchmep
from experiments.studies.common import BLUE, GREY, ORANGE, Row, Setup, panels
from torchmep import CorrectedMixture, Correction, MixturePrior, Target

PRIOR = MixturePrior(mean_precision=0.01, covariance=1)
TRUTH = np.array([0, 2.5, 1, 0.5, 0.7])  # two means, two deviations, and the first weight
READINGS = {
    "standard": None,
    "anchored": Correction(),
    "anchored, η = 1": Correction(shrinkage=1),
    "anchored, λ = 10": Correction(sharpness=10),
    "moving, η = 1": Correction("moving", shrinkage=1),
}


def symmetric(point: torch.Tensor) -> torch.Tensor:
    x, y = point.unbind(-1)
    return ((x - 1) ** 2 + (y + 1) ** 2) / 2 + (x + y) ** 4 / 4


def mean_field(setup: Setup) -> Iterator[Row]:
    targets = {"symmetric": Target(symmetric, convexity=1.0)}
    if setup.size == "full":
        targets |= {name: Target.named(name) for name in ("gaussian", "quartic", "skewed")}
        targets |= {f"well, J = {coupling}": Target.named("double_well", coupling) for coupling in (0.5, 2)}
    for case, target in targets.items():
        target = setup.pick(replace(target, points=101, nodes=17), target)
        result = torchmep.convexity(target, starts=setup.pick(2, 30))
        checks = result.checks
        yield {"claim": "inequality (4)", "case": case, "x": checks.claimed, "value": checks.geodesic}
        yield {"claim": "optima", "case": case, "x": checks.claimed, "value": len(result.optima)}
        if checks.claimed > 0:
            yield {
                "claim": "mode error",
                "case": case,
                "value": np.abs(checks.solution.modes - target.mode()).max(),
            }


def one_binary_label(mean: torch.Tensor, sharpness: float) -> torch.Tensor:
    """The ELBO for Φ = λ(y − 2s)²/2, s = ±1, against the mean of y, with q(s) optimal."""
    return torch.logaddexp(-sharpness * (mean - 2) ** 2 / 2, -sharpness * (mean + 2) ** 2 / 2)


def theorem_1(setup: Setup) -> Iterator[Row]:
    for sharpness in setup.pick([1], [0.1, 0.2, 0.3, 0.5, 1, 2]):
        start = torchmep.FunctionModel(one_binary_label, [1.0])
        result = torchmep.convexity(start, sharpness, starts=setup.pick(2, 10))
        barrier = result.deepest.barrier if result.deepest else 0.0
        yield {
            "claim": "theorem 1 barrier",
            "case": f"{len(result.optima)} optima",
            "x": sharpness,
            "value": barrier,
        }


def climbed(model: torchmep.Model, points: torchmep.Points, steps: int) -> torchmep.Model:
    for _ in range(steps):
        before = model.copy()
        model.step(points)
        if model.shift(before) < 1e-6:
            break
    return model


def corrected(setup: Setup) -> Iterator[Row]:
    steps = setup.pick(3, 1000)
    for size, samples in setup.pick([(100, 1)], [(200, 20), (2000, 20), (20_000, 5), (100_000, 3)]):
        errors = {case: [] for case in READINGS}
        for sample in range(samples):
            random = np.random.default_rng([size, sample])
            is_second = random.random(size) > TRUTH[4]
            points = torchmep.Points.of(random.normal(TRUTH[0 + is_second], TRUTH[2 + is_second]))
            pilot = torchmep.fit_mixture(
                points, 2, prior=PRIOR, start=(points.values[:, 0] > 1.25).astype(int)
            )
            for case, reading in READINGS.items():
                fit = climbed(CorrectedMixture(pilot, None, reading), points, steps) if reading else pilot
                errors[case].append(
                    [*fit.means[:, 0], *np.sqrt(fit.covariances.ravel()), fit.weights[0]] - TRUTH
                )
        for case, values in errors.items():
            yield {
                "claim": "error",
                "case": case,
                "x": size,
                "value": np.sqrt(np.square(values).sum(1).mean()),
            }

    # Three clusters under two components, which can cover them in two ways.
    for size in setup.pick([50], [100, 1000, 10_000]):
        random = np.random.default_rng(size)
        points = torchmep.Points.of(
            random.choice([-6, 0, 6], size, p=[0.4, 0.3, 0.3]) + random.standard_normal(size)
        )
        fits = [torchmep.fit_mixture(points, 2, prior=PRIOR, seed=seed) for seed in range(setup.pick(2, 10))]
        pilot = max(fits, key=lambda fit: fit.value(points))
        for case, reading in READINGS.items():
            model = CorrectedMixture(pilot, None, reading) if reading else pilot
            ends = [
                climbed(model.restarted(points, seed), points, steps) for seed in range(setup.pick(2, 30))
            ]
            means = {tuple(np.sort(end.means[:, 0]).round(1) + 0) for end in ends}
            yield {"claim": "mixture optima", "case": case, "x": size, "value": len(means)}


def rows(setup: Setup) -> Iterator[Row]:
    with warnings.catch_warnings(
        action="ignore", category=UserWarning
    ):  # the Gaussian's tail reaches the grid's edge
        for part in mean_field, theorem_1, corrected:
            yield from part(setup)


def figure(table: DataFrame) -> Figure:
    picture, (convex, theorem, errors) = panels(3, 4)
    claims = dict(list(table.groupby("claim")))
    part = claims["inequality (4)"]
    convex.plot(part.x, part.case, "|", color=ORANGE, markersize=14, markeredgewidth=2, label="the true C")
    convex.plot(part.value, part.case, "o", color=BLUE, label="lowest on a geodesic")
    convex.axvline(0, color=GREY, linewidth=0.6)
    convex.set(title="Inequality (4)", xlabel="curvature")
    convex.legend(fontsize="small", loc="lower left")
    part = claims["theorem 1 barrier"]
    theorem.plot(part.x, part.value, "o-", color=BLUE)
    theorem.axvline(0.25, color=GREY, linestyle=":")
    theorem.set(title="Against Theorem 1", xlabel="λ", ylabel="barrier between two optima (nats)")
    for (case, part), marker in zip(claims["error"].groupby("case", sort=False), "ox^sD", strict=True):
        errors.loglog(part.x, part.value, marker=marker, label=case, fillstyle="none")
    errors.set(title="The corrected mixture", xlabel="points", ylabel="error in the parameters")
    errors.legend(frameon=False, fontsize="small")
    return picture
