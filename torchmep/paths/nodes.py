"""The floor between two nodes, and whether a model's nodes may be believed.

On the straight line in φ between two nodes a and b, the ELBO is a convex log-normaliser plus a
concave entropy. The first lies above its tangents and the second above its chord, so

    L(t) ≥ (1 − t) L_a + t L_b − min(t P, (1 − t) Q),    P = KL(a ‖ b),  Q = KL(b ‖ a).
"""

import math
from collections.abc import Sequence
from typing import Any

from torchmep.core.errors import InputError
from torchmep.models.protocol import Model, Node, is_inherited_past

_ROUNDING = 1e-6  # relative; enough for nodes computed in float32


def has_own_nodes(model: Model) -> bool:
    """A subclass that changes the ELBO must define `node` anew."""
    return type(model).node is not Model.node and not is_inherited_past(type(model), "node", "elbo")


def floor_and_divergence(start: Node, end: Node) -> tuple[float, float]:
    """The floor under the piece between two nodes, and P + Q."""
    # In an exponential family, KL is how far the log-normaliser lies above its tangent.
    slope, rise = start.slopes(end)
    above_tangent = end.log_normaliser - start.log_normaliser - slope
    least = min(above_tangent, rise - above_tangent, 0.0)
    if not least >= -_ROUNDING * (1 + abs(start.log_normaliser) + abs(slope) + abs(rise)):
        raise InputError(
            f"the model's nodes give a divergence of {least:.4g}, and none can be negative; check the signs in "
            "slopes(other), which gives the log-normaliser's slope here, and its slope there less its slope here"
        )
    forward, backward = max(above_tangent, 0.0), max(rise - above_tangent, 0.0)
    crossing = backward / (forward + backward) if backward else 0.0
    floor = min(start.elbo, end.elbo, (1 - crossing) * start.elbo + crossing * (end.elbo - forward))
    return floor + least, forward + backward


def model_at_node(point: Model, node: Node, data: Any, height: float | None = None) -> Model | None:
    """The point itself, or where its step leads. None if the model's own ELBO disowns the node."""
    rounding = _ROUNDING * (1 + abs(node.elbo))
    height = point.value(data) if height is None else height
    if node.elbo < height - rounding:
        return None
    if node.elbo <= height + rounding * _ROUNDING:
        return point
    stepped = point.copy()
    stepped.step(data)
    return stepped if node.elbo <= stepped.value(data) + rounding else None


def _is_sound(point: Model, node: Node, data: Any) -> bool:
    """A node that is level with the point needs no step to show it."""
    height = point.value(data)
    return (
        math.isclose(node.elbo, height, rel_tol=_ROUNDING)
        or model_at_node(point, node, data, height) is not None
    )


def node_fault(points: Sequence[Model], data: Any, tolerance: float = 0.0) -> str:
    """Why these points' nodes prove nothing. Empty if they are sound, or if the model never claimed a proof.

    Of three points, the second lies halfway between the others, where the floor is put to the test too.
    """
    first, name = points[0], type(points[0]).__name__
    if not has_own_nodes(first):
        inherits = type(first).node is not Model.node
        return f"{name} has an ELBO of its own, but its parent's nodes." if inherits else ""
    checked = first.each(lambda point: (node := point.node(data), _is_sound(point, node, data)), points)
    nodes, are_sound = zip(*checked, strict=True)
    if not all(are_sound):
        return f"A node of {name} does not lie between the model's own ELBO and that after one step."
    if len(nodes) == 3 and nodes[1].elbo < floor_and_divergence(nodes[0], nodes[2])[0] - tolerance:
        return f"The nodes of {name} promise a floor that its ELBO falls under."
    return ""
