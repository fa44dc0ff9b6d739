"""The heading, and the answer in a sentence or two."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from torchmep.analysis.survey import Survey
from torchmep.models.topic.model import TopicModel
from torchmep.paths.connection import Connection
from torchmep.paths.summary import summary
from torchmep.reports.sections.base import Section, Subject

_PLAIN_VERDICTS = {
    "flat": "The two fits differ, but one turns into the other with almost no loss of fit on the way.",
    "barrier": "No way was found from one fit to the other without a real loss of fit in between.",
    "same_optimum": "The two fits are one and the same optimum.",
    "inconclusive": "It is not settled whether anything stands between the two fits.",
}
_ONE_START = (
    "This is the optimum that one start reached. Run torchmep convexity to see whether there are others."
)


@dataclass(frozen=True)
class Findings(Section):
    heading: str
    answer: str
    details: Sequence[str] = ()  # folded away
    warnings: Sequence[str] = ()

    @classmethod
    def of(cls, subject: Subject) -> Self:
        keywords = getattr(getattr(subject.model, "unmerged", subject.model), "keywords", None)
        warnings = keywords.remarks() if keywords else []
        match result := subject.result:
            case Survey():
                on_paths = result.landscape.findings() if result.landscape else []
                answer = " ".join(line for line in result.findings() if line not in on_paths)
                notes = [line for line in result.remarks() if line not in warnings]
                return cls(
                    "Which topics can be trusted?", answer, [*notes, result.recommendation()], warnings
                )
            case Connection():
                details = summary(result.scalars(), result.path.models[0].unit)
                return cls("The path between two fits", _PLAIN_VERDICTS[result.verdict], details, warnings)
            case TopicModel() if subject.is_new:
                answer = f"These are the {result.topics} topics of a saved model, with their shares of these documents."
                return cls("What the new documents are about", answer, warnings=warnings)
            case TopicModel():
                score = ", with a perplexity of {:,.0f} on held-out documents (lower is better)"
                score = "" if subject.perplexity is None else score.format(subject.perplexity)
                return cls(
                    "What the documents are about",
                    f"These are the {result.topics} topics of one model{score}. Another random start (seed) may give "
                    "somewhat different ones; torchmep survey shows which of them survive.",
                    warnings=warnings,
                )
        return cls("One fit", _ONE_START)
