"""The `report` settings."""

from dataclasses import dataclass, field

from torchmep.core.checks import require_whole


@dataclass
class ReportConfig:
    """What `report.html` shows of the documents."""

    columns: list[str] = field(default_factory=list)  # of metadata, shown under each quote
    quotes: int = 3  # for each topic

    def __post_init__(self) -> None:
        require_whole("report.quotes", self.quotes, 0, 1000)
