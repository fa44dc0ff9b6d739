"""The default `connect` on real corpora: its verdict, bound and cost, with the seeds of the command line."""

from functools import partial
from itertools import product

from common import parser_for, print_header, print_row, splits, timed

import torchmep


def main() -> None:
    parser = parser_for(__doc__, ["sotu", "ap", "nyt"], [20])
    parser.add_argument("--eta", nargs="+", type=float, default=[0.1, 0.01])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    names = "Verdict", "Barrier", "Straight line", "Gap between ends", "Beads", "Bead updates", "Seconds"
    print_header("Corpus", "K", "η", "Seed", *names)
    for name, train, _ in splits(arguments):
        for topics, eta, seed in product(arguments.topics, arguments.eta, arguments.seeds):
            fits = [
                timed(partial(torchmep.fit, train, topics, eta=eta, seed=2 * seed + end)) for end in (0, 1)
            ]
            seconds, link = timed(partial(torchmep.connect, fits[0][1], fits[1][1], train))
            figures = (
                f"{nats / link.observations:.5f}" for nats in (link.barrier, link.line_barrier, link.end_gap)
            )
            cost = len(link.path), link.bead_updates, f"{seconds + fits[0][0] + fits[1][0]:.0f}"
            print_row(name, topics, eta, seed, link.verdict, *figures, *cost)


if __name__ == "__main__":
    main()
