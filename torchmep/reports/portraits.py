"""Pictures of mixtures and of mean-field factors."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import norm

from torchmep.models.mean_field.model import MeanFieldVariational
from torchmep.models.mixture.base import Mixture
from torchmep.models.protocol import Model
from torchmep.reports.figures import COLOURS, GREY

_MOST_POINTS = 3000
_MARKERS = "os^Dv"


def portraits(models: Mapping[str, Model | None]) -> Figure:
    """A panel for each model, under its title."""
    shown = {
        title: model for title, model in models.items() if isinstance(model, Mixture | MeanFieldVariational)
    }
    figure = Figure((4.2 * len(shown), 4), layout="constrained")
    panels = figure.subplots(1, len(shown), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (title, model) in zip(panels, shown.items(), strict=True):
        if isinstance(model, Mixture):
            _mixture(axes, model)
        else:
            _factors(axes, model)
        axes.set_title(f"{title}: ELBO {model.value(None):,.2f}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize="small")
        axes.label_outer()
    return figure


def _mixture(axes: Axes, model: Mixture) -> None:
    """The density in one dimension; otherwise the first two columns, with ellipses at two deviations."""
    points, (weights, means, covariances) = model.design.require(None), model.summary()
    rows = np.random.default_rng(0).permutation(len(points))[:_MOST_POINTS]
    values, labels = points.values[rows], model.responsibilities.detach().argmax(1).cpu().numpy()[rows]
    is_flat = values.shape[1] == 1
    if is_flat:
        axes.hist(values[:, 0], 30, density=True, color=GREY, alpha=0.3)
    along, angles = np.linspace(values[:, 0].min(), values[:, 0].max(), 400), np.linspace(0, 2 * np.pi, 100)
    for k, (weight, mean, covariance) in enumerate(zip(weights, means, covariances, strict=True)):
        colour, label = COLOURS[k % len(COLOURS)], f"{k}: {weight:.0%}" if k < 8 else None
        if is_flat:
            axes.plot(
                along, weight * norm.pdf(along, mean[0], covariance[0, 0] ** 0.5), color=colour, label=label
            )
            continue
        axes.scatter(
            values[labels == k, 0],
            values[labels == k, 1],
            10,
            colour,
            marker=_MARKERS[k % len(_MARKERS)],
            alpha=0.6,
            label=label,
        )
        if (labels == k).any():
            ellipse = mean[:2, None] + 2 * np.linalg.cholesky(covariance[:2, :2]) @ [
                np.cos(angles),
                np.sin(angles),
            ]
            axes.plot(*ellipse, color=colour, linewidth=1.2)
    axes.set_xlabel(points.columns[0], parse_math=False)
    axes.set_ylabel("density" if is_flat else points.columns[1], parse_math=False)


def _factors(axes: Axes, model: MeanFieldVariational) -> None:
    masses = np.diff(norm.cdf(model.rule.nodes.numpy()))
    for axis, quantiles in enumerate(model.quantiles.detach().numpy()):
        middles, style = (quantiles[1:] + quantiles[:-1]) / 2, ["-", "--", "-.", ":"][axis]
        axes.plot(middles, masses / np.diff(quantiles), style, color=COLOURS[axis], label=f"factor {axis}")
    axes.set(xlabel="x", ylabel="density")
