"""Find a network's hidden units: watch which layer feeds which, then test each relabelling on the objective.

So any activation will do, as a module or a function, and nothing is relabelled that the objective can tell apart.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from torchmep.models.networks.matching import Axis, Units, tensors_of

Side = tuple[str, bool]  # a layer's name, and whether its inputs are meant or its outputs
_SCALES = re.compile("var|scale|sigma|std|rho")  # in a name; a spread keeps its sign when its unit flips


def leaves_of(value: Tensor) -> Iterator[Tensor]:
    """The tensors that a gradient of this one would reach."""
    seen, waiting = set(), [value.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += (parent for parent, _ in node.next_functions)
            if hasattr(node, "variable"):
                yield node.variable


def hidden_layers(
    module: nn.Module, run: Callable[[], Any], keeps_objective: Callable[[Units, Tensor, Tensor], bool]
) -> tuple[list[Units], list[str]]:
    """The units that can be relabelled, from the input on; and the layers whose units cannot.

    `run` uses the module once. `keeps_objective` tries a relabelling: the units, their order and their signs.
    """
    tensors, found, refused = tensors_of(module), [], []
    for sides in _joined_sides(module, run):
        whole = [axis for side in sides for axis in _axes(module, *side)]
        size = min(len(axis.view(tensors)) for axis in whole)
        axes = [part for axis in whole for part in _parts(axis, len(axis.view(tensors)) == 2 * size)]
        is_ragged = any(len(axis.view(tensors)) != size for axis in axes)
        signed, plain = Units(tuple(axes)), Units(tuple(axis._replace(flips=False) for axis in axes))
        same, ones = torch.arange(size), torch.ones(size)
        if is_ragged or not keeps_objective(plain, same.roll(1), ones):
            refused.append(sides[0][0])
        else:
            found.append(signed if keeps_objective(signed, same, -ones) else plain)
    return found, refused


def _parts(axis: Axis, is_double: bool) -> list[Axis]:
    """A layer with two outputs for each unit is taken to give the means, and then the scales."""
    return [axis._replace(half=0), axis._replace(half=1, flips=False)] if is_double else [axis]


def _own_tensors(layer: nn.Module) -> dict[str, Tensor]:
    """Nothing for a container. A vector of one entry is shared by all units."""
    if next(layer.children(), None) is not None:
        return {}
    return {name: item for name, item in tensors_of(layer).items() if item.ndim > 1 or item.numel() > 1}


def _mixes_units(layer: nn.Module) -> bool:
    """As a linear layer does, and a normalisation does not."""
    return any(item.ndim > 1 for item in _own_tensors(layer).values())


def _joined_sides(module: nn.Module, run: Callable[[], Any]) -> list[list[Side]]:
    """The sides of layers that have the same units, in the order of the calls."""
    outputs: dict[Tensor, str] = {}
    groups: dict[Side, set[Side]] = {}

    def watch(name: str, layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> Any:
        if not isinstance(output, Tensor) or not output.is_floating_point():
            return None
        sources = (leaf for item in inputs if isinstance(item, Tensor) for leaf in leaves_of(item))
        sides = [(outputs[leaf], False) for leaf in sources if leaf in outputs] + [
            (name, _mixes_units(layer))
        ]
        joined = set(sides).union(*(groups.get(side, ()) for side in sides))
        groups.update(dict.fromkeys(sides, joined) | dict.fromkeys(joined, joined))
        # The graph is cut here, so that the next layer's input leads back to this one and no further.
        outputs[cut := output.detach().requires_grad_()] = name
        return cut.clone()

    with ExitStack() as hooks, torch.enable_grad():
        for name, layer in module.named_modules():
            if _own_tensors(layer):
                hooks.enter_context(layer.register_forward_hook(partial(watch, name)))
        run()
    calls = list(outputs.values())
    distinct = {
        tuple(sorted(group, key=lambda side: (calls.index(side[0]), side[1]))) for group in groups.values()
    }
    # A hidden unit is made by one layer and read by another.
    hidden = (
        list(sides)
        for sides in distinct
        if len({is_input for name, is_input in sides if _mixes_units(module.get_submodule(name))}) == 2
    )
    return sorted(hidden, key=lambda sides: calls.index(sides[0][0]))


def _axes(module: nn.Module, name: str, is_input: bool) -> Iterator[Axis]:
    layer = module.get_submodule(name)
    is_table = isinstance(layer, nn.Embedding | nn.EmbeddingBag)
    for key, tensor in _own_tensors(layer).items():
        if not is_input or tensor.ndim > 1:
            is_gain = key == "weight" and tensor.ndim == 1
            is_scale = _SCALES.search(key if is_input else f"{name.rpartition('.')[2]}.{key}")
            yield Axis(f"{name}.{key}".lstrip("."), int(is_input != is_table), not (is_gain or is_scale))
