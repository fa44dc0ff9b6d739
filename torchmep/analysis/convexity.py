"""One optimum or many? Restart, merge equal optima, measure curvature, and run strings between the rest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from torchmep.config import StringConfig
from torchmep.core.checks import require_seed, require_whole
from torchmep.models.protocol import Model
from torchmep.paths.connection import Connection
from torchmep.paths.graph import Link, Optima, span
from torchmep.trainers.events import Callback, Progress, broadcast
from torchmep.trainers.relaxation import relax
from torchmep.trainers.room import ALL_THE_DATA
from torchmep.trainers.string import StringTrainer

_NEGATIVE = -1e-6
_ROWS = 12  # of a summary


class Checks(Protocol):
    """What `Model.convexity_checks` gives. Its curvatures are those of F = −ELBO."""

    claimed: float | None  # a lower bound that the model asserts
    lowest: float  # the smallest that was seen
    is_contradicted: bool
    local: tuple[float, ...]  # the smallest at each optimum
    geodesic: float  # the smallest along a straight line, and that line's ends
    witness: tuple[Model, Model]
    discretisation_error: float

    def notes(self) -> list[str]: ...

    def describe(self) -> list[str]: ...

    def scalars(self) -> dict[str, Any]: ...


@dataclass(frozen=True, eq=False)
class Convexity:
    """The optima that restarts reached, and what stands between them. `torchmep.convexity` makes one."""

    verdict: str
    reason: str
    optima: list[Model] = field(repr=False)  # best first
    elbos: list[float]
    hits: list[int]  # how many starts reached each
    unconverged: int
    curvatures: list[float]  # the objective's largest at each optimum; negative at a strict one
    links: list[Link] = field(repr=False)
    deepest: Connection | None = field(repr=False)  # the link with the largest barrier, whole
    checks: Checks | None = field(repr=False)  # for mean field only
    notes: tuple[str, ...] = ()

    def scalars(self) -> dict[str, Any]:
        """Every figure, under the names that `result.json` uses."""
        figures = {
            name: getattr(self, name)
            for name in ("verdict", "reason", "hits", "unconverged", "curvatures", "notes")
        }
        links = [{"optima": link.optima, **link.figures} for link in self.links]
        return (
            figures | {"optima": self.elbos, "links": links} | (self.checks.scalars() if self.checks else {})
        )

    def __str__(self) -> str:
        lines = [*self.notes, "optimum          ELBO  starts  dip on the way to the nearest better one"]
        routes = ["(the best)"]
        for link in self.links:
            figures, bound = link.figures, "at most" if link.figures["certified"] else "about"
            routes.append(f"{bound} {figures['barrier']:.4g} nats, to {link.optima[0]}: {figures['verdict']}")
        rows = list(enumerate(zip(self.elbos, self.hits, routes, strict=False)))
        lines += [
            f"{number:7} {elbo:13.4f} {hits:7}  {route}" for number, (elbo, hits, route) in rows[:_ROWS]
        ]
        if len(rows) > _ROWS:
            lines.append(f"… and {len(rows) - _ROWS} more optima.")
        if self.unconverged:
            lines.append(f"{self.unconverged} starts did not converge, and are not counted.")
        if self.deepest and self.deepest.scope:
            lines.append(
                f"Every start was relaxed to an optimum first. The paths cover {self.deepest.scope}."
            )
        if self.checks:
            lines += self.checks.describe()
        elif self.optima and (best := self.optima[0].describe()):
            lines += ["The best optimum:", *best]
        return "\n".join([*lines, f"Verdict: {self.verdict}. {self.reason}"])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def diagnose(
    model: Model,
    data: Any,
    restart: Callable[[int], Model],
    starts: int,
    seed: int,
    string: StringConfig,
    callbacks: Iterable[Callback] = (),
) -> Convexity:
    """`model` is the first start, and `restart(seed)` gives each of the others."""
    require_whole("starts", starts, 2)
    require_seed("seed", seed)
    emit = broadcast(callbacks)
    found, unconverged = Optima(), 0
    for start in range(starts):
        other = restart((seed * starts + start) % 2**63) if start else model
        pairing = model.paired_with(other, data, ALL_THE_DATA, seed)
        data, level = pairing.data, pairing.first.flat_level(pairing.second, pairing.data)
        # A tighter level than the string's, so that a slow climb is not counted as an optimum of its own.
        climb = relax(pairing.second, data, level / 100, string.relax_updates, seed + start)
        if climb.converged:
            found.add(*climb.best(), start)
        unconverged += not climb.converged
        emit(Progress("restarts", start + 1, starts, dict))
    optima, elbos, hits = found.models, found.elbos, list(map(len, found.starts))

    checks: Checks | None = model.convexity_checks(optima, seed) if optima else None
    if checks and string.flat is None:
        string = replace(string, flat=max(level, 3 * checks.discretisation_error))
    curvatures = (
        [-local for local in checks.local]
        if checks
        else [_top_curvature(optimum, data) for optimum in optima]
    )

    deepest: list[Connection] = []

    def connect(better: int, worse: int) -> Link:
        link = StringTrainer(replace(string, better=False)).run(optima[better], optima[worse], data)
        deepest[:] = [max([*deepest, link], key=lambda connection: connection.barrier)]
        emit(Progress("strings", worse, len(optima) - 1, dict))
        return Link.of(better, worse, link)

    links = span(optima, connect)
    verdict, reason = _verdict(len(optima), starts, unconverged, links, checks)
    notes = [*(checks.notes() if checks else ()), *(note for link in links for note in link.figures["notes"])]
    return Convexity(
        verdict=verdict,
        reason=reason,
        optima=optima,
        elbos=elbos,
        hits=hits,
        unconverged=unconverged,
        curvatures=curvatures,
        links=links,
        deepest=next(iter(deepest), None),
        checks=checks,
        notes=tuple(dict.fromkeys(notes)),
    )


def _top_curvature(model: Model, data: Any) -> float:
    return next(iter(model.hessian(data).largest(1)), float("nan"))


def _verdict(
    optima: int, starts: int, unconverged: int, links: list[Link], checks: Checks | None
) -> tuple[str, str]:
    verdicts = [link.figures["verdict"] for link in links]
    if "barrier" in verdicts:
        return "multiple_with_barrier", (
            f"There are at least {optima} optima, and on {verdicts.count('barrier')} of the {len(links)} links between "
            "them no flat path was found. Each barrier is the best found; a higher path may exist."
        )
    if unconverged or "inconclusive" in verdicts:
        return "inconclusive", (
            f"{unconverged} of {starts} fits and {verdicts.count('inconclusive')} of {len(links)} strings did not "
            "converge; raise string.relax_updates, string.iterations or string.max_beads."
        )
    if "flat" in verdicts:
        return (
            "multiple_connected",
            f"There are at least {optima} optima, and nearly flat paths join them all.",
        )
    if checks and (checks.claimed or 0) > 0 and not checks.is_contradicted:
        return "certified_convex", (
            f"With ∇²Φ ⪰ {checks.claimed:g}·I, which no check contradicts, there is one optimum q* and no "
            f"barrier, and F(q) − F* ≥ {(checks.claimed or 0) / 2:g}·W₂²(q, q*)."
        )
    if checks and checks.lowest < _NEGATIVE:
        return "nonconvex_one_found", (
            f"All {starts} starts reached one optimum, but the problem is not convex. "
            "There may be others; try more starts."
        )
    return (
        "no_violation_found",
        f"All {starts} starts reached one optimum, up to relabelling. That is evidence, not proof.",
    )
