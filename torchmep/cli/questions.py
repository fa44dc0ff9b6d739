"""`effects=`, `by=` and `cluster=`, for every command that takes them."""

from typing import Any

import numpy as np

from torchmep.analysis.effects.result import DISCOVERY, Effects, whole_term
from torchmep.analysis.effects.tables import design_of
from torchmep.analysis.groups import column_labels, grouping
from torchmep.analysis.questions import answers_to
from torchmep.cli.job import Job
from torchmep.core.errors import InputError
from torchmep.corpus import Corpus

_LISTED = 8


def check_questions(job: Job, corpus: Corpus) -> None:
    """Before the fit, so that a slip costs no time."""
    config = job.config
    if config.effects is not None:
        # A saved override could also bring one in by way of a preset.
        if job.resumed and not any(item.lstrip("+").startswith("effects=") for item in job.overrides):
            raise InputError("a saved file never chooses code to run; give effects=... again, beside resume")
        design_of(config.effects, corpus, config.cluster)
    if config.by is not None:
        grouping(corpus, config.by, config.cluster)


def answered(job: Job, result: Any, corpus: Corpus) -> dict[str, Any]:
    """Further keyword arguments for `export_result`."""
    config = job.config
    return answers_to(result, corpus, effects=config.effects, by=config.by, cluster=config.cluster)


def answers_in_words(answers: dict[str, Any], result: Any, corpus: Corpus) -> list[str]:
    lines = (
        _clear_effects(answers["effects"]) + _clear_curves(answers["effects"]) if "effects" in answers else []
    )
    if groups := answers.get("groups"):
        lines.append(
            f"Shares in {len(groups.groups):,} groups of {groups.column}, with intervals: groups.csv."
        )
        lines += _agreement(getattr(result, "recommended", result), corpus.resident(), groups.column)
    return lines + list(dict.fromkeys(note for answer in answers.values() for note in answer.notes))


def _agreement(model: Any, corpus: Corpus, column: str) -> list[str]:
    """Where the column holds the names of topics, as a user's own codes do."""
    topics = {name.casefold(): topic for topic, name in enumerate(model.given_names) if name}
    if not topics:
        return []
    codes = np.array([topics.get(label.casefold(), -1) for label in column_labels(corpus, column, "by")[1]])
    if not (is_coded := (codes >= 0) & (model.matched(corpus).counts.getnnz(axis=1) > 0)).any():
        return []
    agrees = (model.transform(corpus).argmax(1) == codes)[is_coded]
    return [
        f"The main topic agrees with {column} for {agrees.mean():.1%} of the {len(agrees):,} documents that it codes."
    ]


def _clear_effects(effects: Effects) -> list[str]:
    rows = effects.table[effects.table.term.isin(effects.contrasts) & effects.table.q.notna()]
    clear = rows[rows.q < DISCOVERY]
    clusters = f" in {effects.clusters:,} clusters" if effects.clusters else ""
    tally = f" {len(clear):,} of {len(rows):,} contrasts are clear (q < {DISCOVERY})." if len(rows) else ""
    return [
        f"Effects of {effects.formula}, from {effects.documents:,} documents{clusters}: effects.csv.{tally}",
        *(
            f"  topic {row.topic:>3} {100 * row.estimate:+6.3g} points ({100 * row.low:+.3g} to {100 * row.high:+.3g})"
            f"  {effects.contrasts[row.term]}  {row.name}"
            for row in clear.nsmallest(_LISTED, "p").itertuples()
        ),
    ]


def _clear_curves(effects: Effects) -> list[str]:
    rows = effects.table[~effects.table.term.isin(effects.contrasts) & effects.table.joint_q.notna()]
    return [
        f"{term} as a whole is clear for {own[own.joint_q < DISCOVERY].topic.nunique()} of "
        f"{own.topic.nunique()} topics: curves.csv."
        for term, own in rows.groupby(rows.term.map(whole_term))
    ]
