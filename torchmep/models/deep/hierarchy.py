"""The layers as a table, and how the layers of two fits are paired. Both rest on the flows of tokens."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchmep.models.topic.topics import partners_by

Flows = Sequence[NDArray[np.float64]]
COLUMNS = ["layer", "unit", "name", "share", "child", "child_name", "weight"]
LEAST_SHARE = 0.01  # of the tokens, for a unit that is in use
_NAMING = 3  # topics that name a unit


def pairings(reference: Flows, flows: Flows) -> list[NDArray[np.int64]]:
    """For each unit of the reference, its partner. The topics are paired already, and each layer pairs the next."""
    orders: list[NDArray[np.int64]] = []
    for theirs, mine in zip(reference, flows, strict=True):
        orders.append(partners_by(np.sqrt(theirs) @ np.sqrt(mine[:, orders[-1]] if orders else mine).T))
    return orders


def rows(flows: Flows, topic_names: Sequence[str]) -> list[dict[str, Any]]:
    """The largest units first, and under each its largest children."""
    table, names, topics = [], list(topic_names), np.eye(len(topic_names))
    for layer, flow in enumerate(flows, 1):
        shares = flow.sum(1)
        weights, children = flow / shares[:, None], names
        topics = weights @ topics
        names = [" | ".join(topic_names[topic] for topic in _largest(row)[:_NAMING]) for row in topics]
        table += [
            {"layer": layer, "unit": unit, "name": names[unit], "share": float(shares[unit])}
            | {"child": child, "child_name": children[child], "weight": float(weights[unit, child])}
            for unit in _largest(shares)
            for child in _largest(weights[unit])
        ]
    return table


def _largest(values: NDArray[np.float64]) -> list[int]:
    return np.argsort(-values, kind="stable").tolist()
