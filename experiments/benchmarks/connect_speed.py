"""The default `connect` beside that of another checkout, from the same fits; and on two threads beside one.

Each checkout runs in a process of its own. On one thread the times are the processor's.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from itertools import product
from pathlib import Path

import numpy as np
import torch
from common import parser_for, print_header, print_row, splits

import torchmep


def measure(arguments: Namespace) -> None:
    """Prints a line of JSON for each case."""
    for name, train, _ in splits(arguments):
        for topics, seed in product(arguments.topics, arguments.seeds):
            files = [arguments.fits / f"{name}-{topics}-{2 * seed + end}.safetensors" for end in (0, 1)]
            for end, file in enumerate(files):
                if not file.exists():
                    torchmep.fit(train, topics, seed=2 * seed + end).save(file)
            fits, seconds = [torchmep.load(file) for file in files], []
            brief = torchmep.StringConfig(beads=3, iterations=2, relax_updates=2, better=False)
            torchmep.connect(*fits, train.take(slice(50)), string=brief)  # loads the kernels
            for threads in arguments.threads:
                torch.set_num_threads(threads)
                began = time.process_time(), time.perf_counter()
                link = torchmep.connect(*fits, train)
                seconds.append((time.process_time() - began[0], time.perf_counter() - began[1]))
            print(
                json.dumps([[name, topics, seed], link.verdict, link.barrier_per_token, seconds]), flush=True
            )


def main() -> None:
    parser = parser_for(__doc__, ["sotu", "ap", "nyt"], [20])
    parser.add_argument("--other", type=Path, required=True, help="the other checkout")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], help="[1] leaves the second out")
    parser.add_argument(
        "--fits", type=Path, help="measure only the torchmep that is imported, with fits kept here"
    )
    arguments = parser.parse_args()
    if arguments.fits:
        measure(arguments)
        return

    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, *sys.argv, "--fits", folder]
        other = os.environ | {"PYTHONPATH": str(arguments.other)}
        outputs = (
            subprocess.check_output([*command, "--threads", "1"], env=other),
            subprocess.check_output(command),
        )
    print_header("Corpus", "K", "Seed", "Verdicts", "Bounds", "Seconds", "Times as fast", "With two threads")
    figures = []
    for theirs, ours in zip(*(map(json.loads, output.splitlines()) for output in outputs), strict=True):
        (before, _), (now, wall), (_, parallel) = theirs[3][0], ours[3][0], ours[3][-1]
        figures.append([theirs[2], ours[2], before, now, wall, parallel])
        print_row(*ours[0], f"{theirs[1]}, {ours[1]}", *cells(*figures[-1]))
    print_row("Mean", "", "", "", *cells(*np.mean(figures, axis=0)))


def cells(theirs: float, ours: float, before: float, now: float, wall: float, parallel: float) -> list[str]:
    return [
        f"{theirs:.5f}, {ours:.5f}",
        f"{before:.1f}, {now:.1f}",
        f"{before / now:.2f}",
        f"{wall / parallel:.2f}",
    ]


if __name__ == "__main__":
    main()
