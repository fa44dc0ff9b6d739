"""Pairs of different optima whose ELBOs are nearly equal, so that neither end hides a barrier."""

from collections.abc import Iterable
from itertools import combinations

from torchmep import Corpus, Model, StringConfig
from torchmep.trainers.relaxation import relax

LEAST_MOVED = 0.02  # of the tokens; nearer ends have the same topics
WIDEST_GAP = 0.005  # nats per token


def relaxed(fits: Iterable[Model], data: Corpus, string: StringConfig) -> list[tuple[Model, float]]:
    """Each fit's optimum, and its ELBO."""
    return [
        relax(fit, data, fit.flat_level(fit, data), string.relax_updates, string.seed).best() for fit in fits
    ]


def matched_pairs(
    optima: list[tuple[Model, float]], count: int, widest_gap: float
) -> list[tuple[Model, Model]]:
    """At most `count`, from the smallest gap up. No optimum is in two pairs, however many seeds found it."""
    chosen: list[tuple[Model, Model]] = []
    for (a, first), (b, second) in sorted(
        combinations(optima, 2), key=lambda ends: abs(ends[0][1] - ends[1][1])
    ):
        if len(chosen) == count or abs(first - second) > widest_gap:
            break
        if _differ(a, b) and all(_differ(used, end) for pair in chosen for used in pair for end in (a, b)):
            chosen.append((a, b))
    return chosen


def _differ(a: Model, b: Model) -> bool:
    return a is not b and a.shift(b.aligned_to(a)) >= LEAST_MOVED
