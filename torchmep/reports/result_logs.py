"""A survey or a convexity diagnosis as TensorBoard logs."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

from torchmep.analysis.convexity import Convexity
from torchmep.analysis.landscape import Landscape
from torchmep.analysis.survey import Survey
from torchmep.core.files import FilePath
from torchmep.paths.graph import Link
from torchmep.reports.charts.description import COLOURS, Axis, Chart, Mark, Panel
from torchmep.reports.sections.landscape import tree_chart
from torchmep.reports.sections.optima import OptimaFound
from torchmep.reports.tensorboard import TensorBoardLogger, plain_text


def log_survey(survey: Survey, folder: FilePath, settings: Mapping[str, Any]) -> None:
    logger, scalars = TensorBoardLogger(folder), survey.scalars()
    main = {
        name: scalars.get(name) for name in ("perplexity", "coherence", "stable_topics", "barrier_per_token")
    }
    logger.hyperparameters(settings, main)
    for name, value in main.items():
        if value is not None:  # with K as the step, a sweep's jobs line up on one axis
            logger.writer.add_scalar(f"by_topics/{name}", value, survey.recommended.topics)
    logger.top_words("topics", survey.recommended)
    logger.writer.add_text("verdict", plain_text(" ".join(survey.findings())))
    if (land := survey.landscape) and land.links:
        logger.chart("tree", tree_chart(land))
        logger.chart("links", _links_chart(land))
        logger.final_path(max(land.tree, key=lambda link: link.figures["barrier"]))


def _links_chart(land: Landscape) -> Chart:
    marks = [
        Mark(
            "line",
            link.profile.arc_length,
            (link.profile.elbo - land.elbos[0]) / land.tokens,
            colour=colour,
            size=1.2,
        )
        for link, colour in zip(land.links, cycle(COLOURS))
    ]
    panel = Panel(marks, Axis("arc length", 0, 1), Axis("ELBO against the best optimum (nats per token)"))
    return Chart([panel], width=440, height=260)


def log_convexity(result: Convexity, folder: FilePath, settings: Mapping[str, Any]) -> None:
    logger = TensorBoardLogger(folder)
    for rank, (elbo, hits) in enumerate(zip(result.elbos, result.hits, strict=True)):
        logger.writer.add_scalar("optima/below_best", elbo - result.elbos[0], rank)
        logger.writer.add_scalar("optima/starts", hits, rank)
    for link in result.links:
        logger.writer.add_scalar("optima/barrier", link.figures["barrier"], link.optima[1])
    if result.deepest:
        logger.final_path(Link.of(0, 1, result.deepest))
    logger.writer.add_text("verdict", plain_text(f"{result.verdict}: {result.reason}"))
    logger.chart("convexity", OptimaFound(result).chart)
    main = {"optima": len(result.optima), "barrier": result.deepest.barrier if result.deepest else 0.0}
    logger.hyperparameters({**settings, "verdict": result.verdict}, main)
