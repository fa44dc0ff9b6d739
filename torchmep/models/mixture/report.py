"""A mixture's plot and tables."""

import numpy as np
from numpy.typing import NDArray

from torchmep.corpus.points import Points
from torchmep.reports.charts.description import COLOURS, GREY, SHAPES, Axis, Mark, Panel
from torchmep.reports.charts.labels import shortened
from torchmep.reports.csv_files import Table

Array = NDArray[np.float64]
Components = tuple[Array, Array, Array]  # weights, means and covariances
_MOST_POINTS = 3000


def plot(points: Points, responsibilities: Array, components: Components) -> Panel:
    """The density in one dimension; otherwise the first two columns, with ellipses at two deviations."""
    rows = np.random.default_rng(0).permutation(len(points))[:_MOST_POINTS]
    values, labels = points.values[rows], responsibilities.argmax(1)[rows]
    is_flat, marks, names = values.shape[1] == 1, [], []
    if is_flat:
        heights, edges = np.histogram(values, 30, density=True)
        marks.append(
            Mark("area", edges.repeat(2)[1:-1], heights.repeat(2), y2=np.zeros(60), colour=GREY, opacity=0.3)
        )
    along, angles = np.linspace(values[:, 0].min(), values[:, 0].max(), 400), np.linspace(0, 2 * np.pi, 100)
    for k, (weight, mean, covariance) in enumerate(zip(*components, strict=True)):
        colour, members = COLOURS[k % len(COLOURS)], values[labels == k]
        if is_flat:
            density = np.exp(-((along - mean) ** 2) / (2 * covariance[0])) / np.sqrt(
                2 * np.pi * covariance[0]
            )
            x, y = along, weight * density
        elif len(members):
            x, y = mean[:2, None] + 2 * np.linalg.cholesky(covariance[:2, :2]) @ [
                np.cos(angles),
                np.sin(angles),
            ]
            marks.append(
                Mark(
                    "point",
                    members[:, 0],
                    members[:, 1],
                    colour=colour,
                    shape=SHAPES[k % len(SHAPES)],
                    opacity=0.6,
                )
            )
        else:
            continue
        marks.append(Mark("line", x, y, colour=colour, size=1.5))
        names.append(Mark("text", x[y.argmax()], y.max(), text=[f"{k}: {weight:.0%}"]))
    titles = [shortened(column, 40) for column in points.columns[:2]]
    return Panel([*marks, *names], Axis(titles[0]), Axis("density", start=0) if is_flat else Axis(titles[1]))


def tables(points: Points, responsibilities: Array, components: Components) -> dict[str, Table]:
    weights, means, covariances = components
    header = [
        "component",
        "weight",
        *(f"{what}_{column}" for what in ("mean", "sd") for column in points.columns),
    ]
    numbers = np.column_stack([weights, means, np.sqrt(covariances.diagonal(axis1=1, axis2=2))])
    shares = {f"component_{k}": column.tolist() for k, column in enumerate(responsibilities.round(8).T)}
    return {
        "components.csv": Table(header, ([k, *row] for k, row in enumerate(numbers))),
        "points.csv": Table.of({"id": points.ids, "input_row": points.rows or range(len(points))} | shares),
    }
