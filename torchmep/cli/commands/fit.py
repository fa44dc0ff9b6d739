"""`torchmep fit`"""

from typing import Any

from torchmep.analysis.heldout import heldout_perplexity, scorable
from torchmep.cli.job import Job
from torchmep.cli.stages import (
    Data,
    fitted,
    log_summary,
    read_data,
    report_settings,
    write_portraits,
    write_proportions,
)
from torchmep.models.lda.model import LDAVariational
from torchmep.models.mean_field.model import MeanFieldVariational
from torchmep.models.mixture.base import Mixture
from torchmep.reports.page import write_report
from torchmep.reports.tables import write_mixture, write_topics

_TOPICS_SHOWN = 10


def run(job: Job) -> None:
    data = read_data(job, job.config.model.name)
    model = fitted(job, data.train, job.config.seed, "model.safetensors", "")
    figures: dict[str, Any] = {
        "elbo": (model.training_elbo if isinstance(model, LDAVariational) else model.value)(data.train)
    }
    figures["elbo_per_token"] = figures["elbo"] / model.observations(data.train)
    lines = []
    if isinstance(model, LDAVariational):
        lines = _report_topics(job, model, data, figures)
    elif isinstance(model, Mixture):
        write_mixture(job.folder, model)
        for component, (weight, mean) in enumerate(zip(model.weights, model.means, strict=True)):
            lines.append(
                f"  component {component:>2} {weight:6.1%}  mean {', '.join(f'{value:.5g}' for value in mean)}"
            )
        lines.append(f"ELBO {figures['elbo']:.4f} nats, from one start. `torchmep convexity` tries many.")
    elif isinstance(model, MeanFieldVariational):
        solution = model.on_grid()
        figures["kl"] = solution.kl
        lines.append(
            f"ELBO {figures['elbo']:.4f}, KL {solution.kl:.4f}, means {solution.means.round(4).tolist()}."
        )
    write_portraits(job, "model.png", {"The fit": model})
    write_report(model, job.folder / "report.html", data.train, **report_settings(job, data, figures))
    log_summary(job, figures)
    job.finish(figures | {"seed": job.config.seed} | data.size, lines)


def _report_topics(job: Job, model: LDAVariational, data: Data, figures: dict[str, Any]) -> list[str]:
    write_topics(job.folder / "topics.csv", {"": model})
    write_proportions(job, model, data.whole, data.heldout)
    shares, words = model.topic_shares(), model.top_words(8)
    largest = (-shares).argsort(kind="stable")[:_TOPICS_SHOWN]
    lines = [f"  topic {topic:>3} {shares[topic]:6.1%}  {' '.join(words[topic])}" for topic in largest]
    lines.append(
        f"Fitted {model.topics} topics to {len(data.train):,} documents: "
        f"ELBO {figures['elbo_per_token']:.4f} nats per token{', estimated on a sample' * data.train.is_store}."
    )
    figures["perplexity"] = heldout_perplexity(model, scored := scorable(model, data.heldout))
    if scored is not None:
        lines.append(f"Perplexity on {len(scored):,} held-out documents: {figures['perplexity']:,.1f}.")
    return lines
