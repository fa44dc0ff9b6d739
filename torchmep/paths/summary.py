"""A connection in a few plain lines."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torchmep.paths.connection import Connection


def summary(link: "Connection") -> list[str]:
    unit = link.path.models[0].unit

    def nats(value: float) -> str:
        total = f"{value:,.0f}" if value >= 1000 else f"{value:.5g}"
        if link.observations == 1:
            return total
        return f"{value / link.observations:.2g} nats per {unit} ({total} in all)"

    bound, basis = ("at most", "proved") if link.certified else ("about", "sampled, not certified")
    lines = [
        *link.notes,
        f"Verdict: {link.verdict}. {link.reason}",
        f"Barrier: {bound} {nats(link.barrier)}, {basis}. Flat is {link.flat_level / link.observations:.2g} or less.",
        f"Straight line: {nats(link.line_barrier)}. String: {len(link.path)} beads, {link.iterations} iterations.",
        f"The ends' ELBOs differ by {nats(link.end_gap)}.",
    ]
    if max(link.end_shifts) > 0:
        lines.append(
            "These figures are about the relaxed ends, which moved {:.1%} and {:.1%} from the fits.".format(
                *link.end_shifts
            )
        )
    if link.saddle_elbo is not None:
        curvatures = ", ".join(f"{curvature:.4g}" for curvature in link.saddle_curvatures)
        found = (
            "The pass" if link.saddle_converged else "The search for the pass did not settle. Its last point"
        )
        lines.append(f"{found} has ELBO {link.saddle_elbo:.8g}, and leading curvatures {curvatures}.")
    if link.better_gain is not None:
        lines.append(f"An inner bead led to a better optimum, {nats(link.better_gain)} above the higher end.")
    return lines
