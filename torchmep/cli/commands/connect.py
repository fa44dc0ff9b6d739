"""`torchmep connect`"""

from dataclasses import replace
from functools import partial

from torchmep import api
from torchmep.cli.families import class_named
from torchmep.cli.job import Job
from torchmep.cli.stages import export_result, fitted, load_model, log_summary, read_data, trained
from torchmep.core.errors import InputError
from torchmep.corpus import Corpus
from torchmep.models.topic.model import TopicModel
from torchmep.reports.tensorboard import connection_scalars
from torchmep.trainers.room import Room, sampled_size


def run(job: Job) -> None:
    config = job.config
    ends = [load_model(job, file) for file in config.ends or ()]
    if ends and isinstance(ends[0], TopicModel):
        ends[0].require_same_topics(ends[1])
    data = read_data(job, (ends[0] if ends else class_named(config.model)).reads)
    is_corpus = isinstance(data.whole, Corpus)
    string_data, heldout = data.train, data.heldout
    if is_corpus and config.string.documents == "heldout":
        string_data, heldout = data.heldout, None
    elif ends and is_corpus and not all(end.was_fitted_to(data.train) for end in ends):
        string_data, heldout = data.whole, None  # they may have seen the held-out documents
    if is_corpus and not string_data.tokens:
        raise InputError(f"the {config.string.documents} documents have no tokens; check data.holdout")
    string = replace(config.string, scratch=config.string.scratch or str(job.folder))
    if is_corpus and not ends and isinstance(topics := config.model.get("topics"), int):
        rows = len(string_data.vocabulary) + sampled_size(string, len(string_data))
        Room(string, 4 * topics * rows, string_data, config.device)  # refuses before the fits
    seeds = None if ends else config.fit_seeds
    for name, seed in zip("ab", seeds or (), strict=False):
        ends.append(fitted(job, data.train, seed, f"fits/fit_{name}", f"fit_{name}"))

    connect = partial(api.connect, ends[0], ends[1], string_data, heldout=heldout, string=string)
    link = trained(job, "path", "", "", connect, ends[0])
    export_result(job, link, string_data, saved="path.safetensors")
    log_summary(job, connection_scalars(link), verdict=link.verdict)
    lines = [str(link)]
    if link.better is not None:
        lines.append("That optimum is saved as better.safetensors.")
    lines.append(f"TensorBoard: tensorboard --logdir {job.folder / 'tensorboard'}")
    job.finish(link.scalars() | {"seeds": seeds} | data.size, lines)
