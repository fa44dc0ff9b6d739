"""How near a batch update and a Gibbs sweep come to one core's limits, which are measured in the same run.

An update needs 6 K operations for each non-zero count: a dot product and two scaled sums. It reads the word's
weights, and reads and writes its sums: 12 K bytes. A draw needs 8 K operations, and reads 12 K bytes: the word's
row, the document's, and noise. Special functions and padding are not counted as work.
"""

from functools import partial

import torch
from common import ALPHA, ETA, parser_for, print_header, print_row, splits, timed, use_threads

import torchmep


def main() -> None:
    arguments = parser_for(__doc__, ["ap", "imdb", "dblp"], [20, 100]).parse_args()
    use_threads(1)
    square = torch.randn(2000, 2000).numpy()
    print(f"A matrix product: {2 * 2000**3 / timed(lambda: square @ square, 1)[0] / 1e9:.0f} GFLOP/s.")
    for megabytes in 0.5, 8, 1000:
        rows = torch.ones(int(megabytes * 250_000)).numpy()
        print(f"Reading {megabytes} MB: {rows.nbytes / timed(rows.max, 1)[0] / 1e9:.0f} GB/s.")
    print_header(
        "Corpus", "K", "Update: ns a count", "GFLOP/s", "GB/s", "Sweep: ns a token", "GFLOP/s", "GB/s"
    )
    for name, train, _ in splits(arguments):
        for topics in arguments.topics:
            fit = partial(torchmep.fit, train, topics, alpha=ALPHA, eta=ETA)
            model = fit(svi=torchmep.SVIConfig(sweeps=2))
            short, long = (timed(partial(fit, svi=torchmep.SVIConfig(sweeps=n)), 1)[0] for n in (15, 35))
            update = 1e9 * timed(partial(model.step, train), 1)[0] / train.counts.nnz
            draw = 1e9 * (long - short) / 20 / train.tokens
            cells = (
                update,
                6 * topics / update,
                12 * topics / update,
                draw,
                8 * topics / draw,
                12 * topics / draw,
            )
            print_row(name, topics, *(f"{cell:.1f}" if cell < 10 else f"{cell:.0f}" for cell in cells))


if __name__ == "__main__":
    main()
