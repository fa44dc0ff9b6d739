"""Refuse a job that cannot fit in memory, before it starts."""

import psutil

from torchmep.errors import InputError


def require_memory(size: float, job: str, remedy: str) -> None:
    """Raise unless `size` bytes fit in this machine's memory."""
    total = psutil.virtual_memory().total
    if size > total:
        raise InputError(
            f"{job} needs about {size / 1e9:,.1f} GB of memory and this machine has "
            f"{total / 1e9:,.1f} GB; {remedy}"
        )
