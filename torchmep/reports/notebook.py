"""A result as a notebook shows it."""

from html import escape

from torchmep.reports.page import rendered, sections_of
from torchmep.reports.sections.base import Result, Subject
from torchmep.reports.sections.findings import Findings

_FRAME = 'sandbox="allow-scripts allow-downloads allow-modals" style="width:100%;height:760px;border:1px solid #8884"'


def notebook_html(result: Result) -> str:
    """The page in a frame of its own. A notebook is passed on without a second thought, so it quotes no document.

    The line under it remains where frames are taken out, as on GitHub.
    """
    subject = Subject(result=result, quotes=0)
    page, answer = rendered(subject, sections_of(subject)), Findings.of(subject).answer
    return (
        f'<iframe title="torchmep report" {_FRAME} srcdoc="{escape(page)}"></iframe><p>{escape(answer)}</p>'
    )
