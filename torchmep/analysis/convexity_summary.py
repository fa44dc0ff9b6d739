"""A convexity diagnosis in plain lines."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from torchmep.models.mixture.base import Mixture

if TYPE_CHECKING:
    from torchmep.analysis.convexity import Convexity

_ROWS = 12


def _point(values: Iterable[float]) -> str:
    return f"({', '.join(f'{round(value, 4) + 0:g}' for value in values)})"


def summary(result: "Convexity") -> list[str]:
    lines = [*result.notes, "optimum          ELBO  starts  dip on the way to the nearest better one"]
    routes = ["(the best)"]
    for link in result.links:
        figures = link.figures
        bound = "at most" if figures["certified"] else "about"
        routes.append(f"{bound} {figures['barrier']:.4g} nats, to {link.optima[0]}: {figures['verdict']}")
    rows = list(enumerate(zip(result.elbos, result.hits, routes, strict=False)))
    lines += [f"{number:7} {elbo:13.4f} {hits:7}  {route}" for number, (elbo, hits, route) in rows[:_ROWS]]
    if len(rows) > _ROWS:
        lines.append(f"… and {len(rows) - _ROWS} more optima.")
    if result.unconverged:
        lines.append(f"{result.unconverged} starts did not converge, and are not counted.")
    if result.optima and isinstance(best := result.optima[0], Mixture):
        counts = ", ".join(f"{count:,.0f}" for count in best.responsibilities.detach().sum(0).tolist())
        lines.append(f"The best optimum's components hold {counts} points.")
    if checks := result.checks:
        solution = checks.solution
        claimed = "none is claimed" if checks.claimed is None else f"the claimed C is {checks.claimed:g}"
        lines += [
            f"Lowest curvature seen: {checks.sampled:.4g} in Φ at {_point(checks.sampled_at)}, "
            f"{checks.geodesic:.4g} along geodesics, {min(checks.local):.4g} at an optimum; {claimed}.",
            f"Best optimum: KL {solution.kl:.4f}, means {_point(solution.means)}, modes {_point(solution.modes)}. "
            f"The target has means {_point(solution.target.means)} and a mode at {_point(solution.target.mode())}.",
            f"Doubling the resolution changes F by {checks.discretisation_error:.1g}.",
        ]
    return [*lines, f"Verdict: {result.verdict}. {result.reason}"]
