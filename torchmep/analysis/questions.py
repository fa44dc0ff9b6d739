"""A formula and a grouping, answered together, so that the topics are refitted once for both."""

from typing import Any

from torchmep.analysis.effects.loadings import Loadings
from torchmep.analysis.effects.tables import design_of, effects_of
from torchmep.analysis.groups import group_shares, grouping
from torchmep.analysis.survey import Survey
from torchmep.corpus import Corpus


def answers_to(
    result: Any, corpus: Corpus, *, effects: str | None, by: str | None, cluster: str | None
) -> dict[str, Any]:
    """The `effects` and `groups` of a report on a survey or a topic model. Only those that were asked for."""
    if effects is None and by is None:
        return {}
    if isinstance(result, Survey):
        loadings, cluster = result.loadings(), cluster or result.cluster
    else:
        loadings = Loadings.of(result)
    design = None if effects is None else design_of(effects, corpus, cluster, loadings)
    groups = None if by is None else grouping(corpus, by, cluster, loadings)
    loadings = loadings.with_refits(corpus, cluster)
    answers: dict[str, Any] = {"effects": effects_of(design, loadings, corpus)} if design else {}
    return answers | ({"groups": group_shares(*groups, loadings, corpus)} if groups else {})
