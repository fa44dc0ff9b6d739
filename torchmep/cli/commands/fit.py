"""`torchmep fit`"""

from typing import Any

from torchmep.analysis.heldout import heldout_task
from torchmep.cli.families import class_named
from torchmep.cli.job import Job
from torchmep.cli.questions import answered, answers_in_words, check_questions
from torchmep.cli.stages import Data, export_result, fitted, log_summary, read_data
from torchmep.core.errors import InputError
from torchmep.models.topic.model import TopicModel
from torchmep.trainers.fitting import needs_refit, taking_in


def run(job: Job) -> None:
    config, model_type = job.config, class_named(job.config.model)
    if config.cluster and not (config.effects or config.by):
        raise InputError("for one fit, cluster only shapes intervals; add effects=FORMULA or by=COLUMN")
    if (config.effects or config.by) and not issubclass(model_type, TopicModel):
        raise InputError(f"effects and by are about topics, and model={config.model['name']} has none")
    data = read_data(job, model_type.reads)
    check_questions(job, data.whole)
    model = fitted(job, data.train, config.seed, "fits/model" if data.heldout else "model", "")
    elbo = model.training_elbo(data.train) if isinstance(model, TopicModel) else model.value(data.train)
    scalars = {"elbo": elbo, "elbo_per_token": elbo / model.observations(data.train)} | model.scalars()
    lines = [f"ELBO {elbo:.4f} nats, from one start. `torchmep convexity` tries many."]
    if isinstance(model, TopicModel):
        lines = _scores(model, data, scalars)
        model = taking_in(model, data.whole, data.heldout)
    saved = "" if data.heldout else "model.safetensors"
    answers, perplexity = answered(job, model, data.whole), scalars.get("perplexity")
    export_result(job, model, data.whole, saved, heldout=data.heldout, perplexity=perplexity, **answers)
    lines += answers_in_words(answers, model, data.whole)
    log_summary(job, scalars)
    job.finish(scalars | {"seed": config.seed} | data.size, [*model.describe(), *lines])


def _scores(model: TopicModel, data: Data, scalars: dict[str, Any]) -> list[str]:
    lines = [
        f"Fitted {model.topics} topics to {len(data.train):,} documents: "
        f"ELBO {scalars['elbo_per_token']:.4f} nats per token{', estimated on a sample' * data.train.is_store}."
    ]
    task = heldout_task(model, data.heldout)
    scalars["perplexity"] = task and task.perplexity(model)
    if task:
        lines.append(f"Perplexity on {len(task.seen):,} held-out documents: {scalars['perplexity']:,.1f}.")
    if data.heldout:
        how = (
            "was then fitted again to"
            if needs_refit(model.topics, data.whole, data.heldout)
            else "then took in the rest, and so has seen"
        )
        lines.append(f"The saved model {how} all {len(data.whole):,} documents. The scored fit is in fits/.")
    return lines
