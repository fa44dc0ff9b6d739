"""Held-out perplexity against time, for torchmep and the peers of fitting.py, which says what is timed."""

from functools import partial
from pathlib import Path

from common import ALPHA, ETA, parser_for, splits, timed, use_threads
from matplotlib.figure import Figure
from samplers import PROGRAMS, Task, checkpoints, curve

import torchmep

SWEEPS = 12, 24, 48, None, 300  # None is the default
STYLES = {
    "torchmep": {"color": "#0072B2", "marker": "o"},
    "tomotopy": {"color": "#D55E00", "marker": "^"},
    "MALLET": {"color": "#009E73", "marker": "s"},
    "WarpLDA": {"color": "#CC79A7", "marker": "D"},
}


def main() -> None:
    parser = parser_for(__doc__, ["ap", "nyt", "sotu", "dblp"], [20])
    parser.add_argument("--peers", nargs="+", default=list(PROGRAMS), choices=PROGRAMS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path("outputs/racing.png"))
    arguments = parser.parse_args()
    use_threads(arguments.threads)
    topics, figure = arguments.topics[0], Figure((11, 3.3), layout="constrained")
    panels = figure.subplots(1, len(arguments.corpora), squeeze=False)[0]
    for axes, (name, train, heldout) in zip(panels, splits(arguments), strict=True):
        fit = partial(torchmep.fit, topics=topics, alpha=ALPHA, eta=ETA)
        fit(train.take(slice(50)))  # warms the kernels
        ours = [timed(partial(fit, train, svi=torchmep.SVIConfig(sweeps=sweeps))) for sweeps in SWEEPS]
        default, model = ours[SWEEPS.index(None)]
        axes.axhline(model.perplexity(heldout), color="grey", linewidth=0.6, label="torchmep's default")
        task, stops = (
            Task(train=train, topics=topics, threads=arguments.threads),
            checkpoints(default, 16 * default),
        )
        runs = {"torchmep": ours} | {peer: curve(peer, task, stops) for peer in arguments.peers}
        for label, run in runs.items():
            points = [(seconds, model.perplexity(heldout)) for seconds, model in run]
            axes.semilogx(*zip(*points, strict=True), label=label, markersize=4, **STYLES[label])
        axes.set(title=f"{name.upper()}, K = {topics}", xlabel="seconds")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("held-out perplexity")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(arguments.out, dpi=110)


if __name__ == "__main__":
    main()
