"""Held-out perplexity against time, for torchmep and tomotopy on one thread. Each mark is a number of sweeps."""

from functools import partial
from pathlib import Path

from common import ALPHA, ETA, parser_for, splits, timed, use_threads
from fitting import gibbs_chain
from matplotlib.figure import Figure

import torchmep

OURS, THEIRS = [12, 24, 48, None, 300], [25, 50, 100, 200, 400]  # None is the default


def main() -> None:
    parser = parser_for(__doc__, ["ap", "nyt", "imdb", "dblp"], [20])
    parser.add_argument("--out", type=Path, default=Path("outputs/racing.png"))
    arguments = parser.parse_args()
    use_threads(1)
    topics, figure = arguments.topics[0], Figure((11, 3.3), layout="constrained")
    panels = figure.subplots(1, len(arguments.corpora), squeeze=False)[0]
    for axes, (name, train, heldout) in zip(panels, splits(arguments), strict=True):
        fit = partial(torchmep.fit, topics=topics, alpha=ALPHA, eta=ETA)
        fit(train.take(slice(50)))  # warms the kernels
        ours = (timed(partial(fit, train, svi=torchmep.SVIConfig(sweeps=sweeps))) for sweeps in OURS)
        for label, style, runs in (
            ("torchmep; ringed: the default", {"color": "#0072B2", "marker": "o"}, ours),
            (
                "tomotopy; ringed: 200 sweeps",
                {"color": "#D55E00", "marker": "^"},
                gibbs_chain(train, topics, 0, THEIRS),
            ),
        ):
            points = [(seconds, model.perplexity(heldout)) for seconds, model in runs]
            axes.semilogx(*zip(*points, strict=True), label=label, markersize=4, **style)
            axes.plot(*points[3], "o", color=style["color"], markersize=11, fillstyle="none")
        axes.set(title=f"{name.upper()}, K = {topics}", xlabel="seconds")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("held-out perplexity")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(arguments.out, dpi=110)


if __name__ == "__main__":
    main()
