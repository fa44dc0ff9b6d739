"""A connection in plain sentences, from the figures that `Connection.scalars` gives."""

from collections.abc import Mapping, Sequence
from typing import Any

Figures = Mapping[str, Any]


def summary(link: Figures, unit: str) -> list[str]:
    def nats(value: float) -> str:
        total = f"{value:,.0f}" if value >= 1000 else f"{value:.5g}"
        if link["observations"] == 1:
            return total
        return f"{value / link['observations']:.2g} nats per {unit} ({total} in all)"

    bound, basis = ("at most", "proved") if link["certified"] else ("about", "sampled, not certified")
    if draws := link.get("draws"):
        error = link["barrier_error"] / link["observations"]
        basis = f"with a standard error of {error:.2g}; estimated from {draws:,} draws, not certified"
    flat = link["flat_level"] / link["observations"]
    lines = [
        *link["notes"],
        f"Verdict: {link['verdict']}. {link['reason']}",
        f"Barrier: {bound} {nats(link['barrier'])}, {basis}. Flat is {flat:.2g} or less.",
        f"Straight line: {nats(link['line_barrier'])}. String: {link['beads']} beads, {link['iterations']} iterations.",
        f"The ends' ELBOs differ by {nats(link['end_gap'])}. The deepest valley seen is {nats(link['valley'])}.",
        *_subject(link, unit),
    ]
    if link["saddle_elbo"] is not None:
        curvatures = ", ".join(f"{curvature:.4g}" for curvature in link["saddle_curvatures"])
        found = (
            "The pass"
            if link["saddle_converged"]
            else "The search for the pass did not settle. Its last point"
        )
        lines.append(f"{found} has ELBO {link['saddle_elbo']:.8g}, and leading curvatures {curvatures}.")
    if link["better_gain"] is not None:
        lines.append(
            f"An inner bead led to a better optimum in ELBO, {nats(link['better_gain'])} above the higher end."
            + _better_perplexity(link)
        )
    return lines


def _subject(link: Figures, unit: str) -> list[str]:
    """Which ends, which data and which path the figures are about."""
    lines = []
    if max(link["end_shifts"]) > 0:
        gains = [gain / link["observations"] for gain in link["end_gains"] or ()]
        lines.append(
            f"These figures are about the relaxed ends, which moved {both(link['end_shifts'], '.1%')} from the fits"
            + (f" and gained {both(gains, '.2g')} nats per {unit} in ELBO." if gains else ".")
        )
    if prefix := _scored(link):
        fits, ends, lowest = (link[prefix.format(name)] for name in PERPLEXITIES[:3])
        where = (
            "on the string's own documents (none was held out)"
            if "training" in prefix
            else "on held-out documents"
        )
        changes = [end / fit - 1 for fit, end in zip(fits, ends, strict=True)]
        lines.append(
            f"Perplexity {where}, where lower is better: the fits {both(fits, ',.1f')}; the ends "
            f"{both(ends, ',.1f')} ({both(changes, '+.1%')}); the path's lowest point {lowest:,.1f}."
        )
    if link["scope"]:
        lines.append(f"The {'proof' if link['certified'] else 'string'} covers {link['scope']}.")
    if link["certified"]:
        lines.append(
            "The proved path is certified_at(position). The straight pieces between the beads, "
            "path.at(position), can dip lower."
        )
    return lines


PERPLEXITIES = "fit_perplexities", "end_perplexities", "lowest_perplexity", "better_perplexity"


def _scored(link: Figures) -> str:
    """The pattern of the perplexities' names, or nothing if there are none."""
    return next((name for name in ("{}", "training_{}") if link.get(name.format("lowest_perplexity"))), "")


def _better_perplexity(link: Figures) -> str:
    if not (prefix := _scored(link)):
        return ""
    score, best_fit = link[prefix.format("better_perplexity")], min(link[prefix.format("fit_perplexities")])
    verdict = "better than both fits" if score < best_fit else f"worse than the better fit ({best_fit:,.1f})"
    return f" With a perplexity of {score:,.1f}, it predicts {verdict}."


def both(values: Sequence[float], form: str) -> str:
    return " and ".join(format(value, form) for value in values)
