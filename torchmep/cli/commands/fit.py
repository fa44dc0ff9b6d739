"""`torchmep fit`"""

from torchmep.cli.job import Job
from torchmep.cli.stages import fitted, heldout_perplexity, log_summary, read_corpus
from torchmep.reports.documents import write_documents
from torchmep.reports.tables import write_topics

_TOPICS_SHOWN = 10


def run(job: Job) -> None:
    config = job.config
    corpus, size = read_corpus(job)
    train, heldout = corpus.split(config.data.holdout, config.data.seed)
    model = fitted(job, train, config.seed, "model.safetensors", "")
    elbo = model.value(train)
    figures = {
        "elbo": elbo,
        "elbo_per_token": elbo / train.tokens,
        "perplexity": heldout_perplexity(model, heldout),
    }
    log_summary(job, figures)
    write_topics(job.folder / "topics.csv", {"": model})
    write_documents(job.folder / "documents.csv", model, corpus, heldout.rows)

    shares, words = model.topic_shares(), model.top_words(8)
    largest = (-shares).argsort(kind="stable")[:_TOPICS_SHOWN]
    lines = [f"  topic {topic:>3} {shares[topic]:6.1%}  {' '.join(words[topic])}" for topic in largest]
    lines.append(
        f"Fitted {model.topics} topics to {len(train):,} documents: ELBO {elbo / train.tokens:.4f} nats per token."
    )
    if figures["perplexity"] is not None:
        lines.append(f"Perplexity on {len(heldout):,} held-out documents: {figures['perplexity']:,.1f}.")
    job.finish(figures | {"seed": config.seed, "heldout_documents": len(heldout)} | size, lines)
