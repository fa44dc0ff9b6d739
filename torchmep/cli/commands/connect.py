"""`torchmep connect`"""

from functools import partial
from typing import Any

from torchmep import api
from torchmep.analysis.changes import path_changes
from torchmep.analysis.heldout import heldout_perplexity, path_perplexities
from torchmep.cli.job import Job
from torchmep.cli.stages import (
    Data,
    fitted,
    load_model,
    log_summary,
    once,
    read_data,
    report_settings,
    write_path,
)
from torchmep.corpus import Corpus
from torchmep.errors import InputError
from torchmep.models.lda.model import LDAVariational
from torchmep.models.mixture.base import Mixture
from torchmep.paths.connection import Connection
from torchmep.reports.page import write_report
from torchmep.reports.survey import write_changes
from torchmep.reports.tables import write_topics
from torchmep.reports.tensorboard import connection_figures


def run(job: Job) -> None:
    config = job.config
    ends = [load_model(job, file) for file in config.ends or ()]
    if ends and isinstance(ends[0], LDAVariational):
        ends[0].require_same_topics(ends[1])
    data = read_data(job, ends[0].kind if ends else config.model.name)
    is_corpus = isinstance(data.whole, Corpus)
    string_data = data.heldout if is_corpus and config.string.documents == "heldout" else data.train
    if is_corpus and not string_data.tokens:
        raise InputError(f"the {config.string.documents} documents have no tokens; check data.holdout")
    seeds = None if ends else config.fit_seeds
    for name, seed in zip("ab", seeds or (), strict=False):
        ends.append(fitted(job, data.train, seed, f"fits/fit_{name}.safetensors", f"fit_{name}"))

    connect = partial(api.connect, ends[0], ends[1], string_data, string=config.string)
    link = once(job, "path.safetensors", "", "", connect)
    if isinstance(first := link.path.models[0], Mixture):
        first.design.require(string_data)  # a path that was loaded does not hold its points
    results, lines = link.scalars() | {"seeds": seeds} | data.size, [str(link)]
    if link.better is not None:
        link.better.save(job.folder / "better.safetensors")
        lines.append("It is saved as better.safetensors.")
    if is_corpus:
        lines += _report_topics(job, link, ends, data, results)
    log_summary(job, connection_figures(link), verdict=link.verdict)
    write_path(job, link)
    write_report(link, job.folder / "report.html", string_data, **report_settings(job, data, results))
    job.finish(results, [*lines, f"TensorBoard: tensorboard --logdir {job.folder / 'tensorboard'}"])


def _report_topics(
    job: Job, link: Connection, ends: list[Any], data: Data, results: dict[str, Any]
) -> list[str]:
    points = {"_a": link.path.models[0], "_b": link.path.models[-1], "_better": link.better}
    models = {name: model for name, model in points.items() if isinstance(model, LDAVariational)}
    write_topics(job.folder / "topics.csv", models)
    write_changes(job.folder, {(0, 1): path_changes(link)})
    # Saved ends may have been fitted to the held-out documents, and the paper's string runs on them.
    is_unseen = all(end.was_fitted_to(data.train) for end in ends) and job.config.string.documents == "train"
    heldout = data.heldout if is_unseen else None
    results |= path_perplexities(link, heldout) | {
        "fit_perplexities": [heldout_perplexity(end, heldout) for end in ends]
    }
    if results["lowest_perplexity"] is None:
        return []
    fits, relaxed = (
        " and ".join(f"{score:,.1f}" for score in results[f"{of}_perplexities"]) for of in ("fit", "end")
    )
    scores = f"the fits {fits}; the relaxed ends {relaxed}; the path's lowest point {results['lowest_perplexity']:,.1f}"
    better = f"; the better optimum {results['better_perplexity']:,.1f}" if link.better else ""
    return [f"Held-out perplexity: {scores}{better}."]
