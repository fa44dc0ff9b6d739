"""`torchmep connect`"""

from functools import partial
from typing import Any

from torchmep import api
from torchmep.cli.job import Job
from torchmep.cli.stages import fitted, heldout_perplexity, load_topics, log_summary, once, read_corpus
from torchmep.corpus import Corpus
from torchmep.errors import InputError
from torchmep.models.lda.model import LDAVariational
from torchmep.paths.connection import Connection
from torchmep.reports.figures import profile_figure, save_figure
from torchmep.reports.tables import write_profile, write_topics
from torchmep.reports.tensorboard import connection_figures


def run(job: Job) -> None:
    config = job.config
    ends = [load_topics(job, file) for file in config.ends or ()]
    if ends:
        ends[0].require_same_topics(ends[1])
    corpus, size = read_corpus(job)
    train, heldout = corpus.split(config.data.holdout, config.data.seed)
    data = heldout if config.string.documents == "heldout" else train
    if not data.tokens:
        raise InputError(f"the {config.string.documents} documents have no tokens; check data.holdout")
    seeds = None if ends else config.fit_seeds
    for name, seed in zip("ab", seeds or (), strict=False):
        ends.append(fitted(job, train, seed, f"fits/fit_{name}.safetensors", f"fit_{name}"))

    link = once(
        job, "path.safetensors", "", "", partial(api.connect, ends[0], ends[1], data, string=config.string)
    )
    results = link.scalars() | {"seeds": seeds} | size
    lines = [str(link), *_write_models(job, link, heldout, results)]
    log_summary(job, connection_figures(link), verdict=link.verdict)
    write_profile(job.folder / "profile.csv", link)
    save_figure(profile_figure(link), job.folder / "profile.png")
    job.finish(results, [*lines, f"TensorBoard: tensorboard --logdir {job.folder / 'tensorboard'}"])


def _write_models(job: Job, link: Connection, heldout: Corpus, results: dict[str, Any]) -> list[str]:
    points = {"_a": link.path.models[0], "_b": link.path.models[-1], "_better": link.better}
    models = {name: model for name, model in points.items() if isinstance(model, LDAVariational)}
    write_topics(job.folder / "topics.csv", models)
    scores = [heldout_perplexity(model, heldout) for model in models.values()]
    results.update(end_perplexities=scores[:2], better_perplexity=scores[2] if link.better else None)
    lines = []
    if link.better is not None:
        link.better.save(job.folder / "better.safetensors")
        lines.append("It is saved as better.safetensors.")
    if None not in scores:
        names = "end A", "end B", "the better optimum"
        lines.append(
            f"Held-out perplexity: {'; '.join(f'{n} {s:,.1f}' for n, s in zip(names, scores, strict=False))}."
        )
    return lines
