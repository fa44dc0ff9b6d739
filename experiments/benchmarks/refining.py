"""Bead updates until a path is certified flat: the default beside doubling from 15 beads.

Doubling runs 50 iterations a round on all inner beads, between the same relaxed ends. It gives up past 225 beads.
"""

from common import parser_for, print_header, print_row, splits

import torchmep
from torchmep import Connection, Corpus, StringPath
from torchmep.paths.bound import certify


def doubling(link: Connection, corpus: Corpus) -> tuple[int, float]:
    """The updates spent, and the barrier that they reached."""
    path, updates, lower_end = (
        StringPath.between(link.path.beads[0], link.path.beads[-1], 15),
        0,
        min(link.end_elbos),
    )
    while True:
        for _ in range(50):
            path.step(corpus)
        updates += 50 * (len(path) - 2)
        barrier = certify(path, corpus, link.flat_level / 10, lower_end).barrier(lower_end)
        if barrier <= link.flat_level or len(path) > 120:
            return updates, barrier
        path.split(range(len(path) - 1))
        path = StringPath(path.models)  # spaced evenly


def main() -> None:
    parser = parser_for(__doc__, ["sotu", "ap", "nyt"], [20])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    arguments = parser.parse_args()
    print_header("Corpus", "Seed", "Default", "Its barrier", "Doubling", "Its barrier", "Share")
    for name, train, _ in splits(arguments):
        for seed in arguments.seeds:
            a, b = (torchmep.fit(train, arguments.topics[0], seed=2 * seed + end) for end in (0, 1))
            link = torchmep.connect(a, b, train, string=torchmep.StringConfig(better=False))
            updates, barrier = doubling(link, train)
            ours = f"{link.bead_updates:,}", f"{link.barrier_per_token:.5f}"
            theirs = f"{updates:,}", f"{barrier / link.observations:.5f}"
            print_row(name, seed, *ours, *theirs, f"{link.bead_updates / updates:.2f}")


if __name__ == "__main__":
    main()
