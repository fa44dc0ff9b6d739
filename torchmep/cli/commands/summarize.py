"""`torchmep summarize`"""

from collections import Counter

from torchmep.cli.sweeps import read_sweep
from torchmep.config import SummarizeConfig
from torchmep.corpus.files import locate
from torchmep.reports.figures import save_figure
from torchmep.reports.sweep import sweep_figure, sweep_lines, write_summary


def run(config: SummarizeConfig) -> None:
    folder = locate(config.sweep or "")
    sweep = read_sweep(folder)
    x, names = sweep.axis(config.x), sweep.chosen_figures(config.y)
    write_summary(folder / "summary.csv", sweep)
    files = [folder / "summary.csv"]
    if names:
        files.append(folder / "summary.png")
        save_figure(sweep_figure(sweep, x, names), files[-1])
        print(*sweep_lines(sweep, names), sep="\n")
    for error, jobs in Counter(job.error for job in sweep.jobs if job.error).most_common(5):
        print(f"{jobs} of {len(sweep.jobs)} jobs: {error}")
    stopped_early = sum(job.stopped_at_flat for job in sweep.jobs)
    if stopped_early and any(name.startswith("barrier") for name in names):
        print(
            f"{stopped_early} of the strings stopped on becoming flat; to compare barriers, use string=fixed."
        )
    print("Files:", *files)
