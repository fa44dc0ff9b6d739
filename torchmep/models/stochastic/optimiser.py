"""Adam for one bead, and the schedule of its steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.optim.adam import adam

_WARM_UP = 10  # steps


def pace(step: int, steps: int) -> float:
    """The share of the full step size: a short warm-up, then a cosine down to nothing."""
    return min(1.0, (step + 1) / _WARM_UP) * (1 + math.cos(math.pi * step / steps)) / 2


@dataclass
class Adam:
    """Only the state, which `vars` saves. `torch.optim.Adam` would import the compiler, which takes seconds."""

    steps: int = 0
    means: list[Tensor] = field(default_factory=list)
    squares: list[Tensor] = field(default_factory=list)

    def ascend(self, parameters: Sequence[Tensor], gradients: Sequence[Tensor], rate: float) -> None:
        """Move the parameters in place, each entry by about `rate` at most."""
        if not self.means:
            self.means, self.squares = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
        device = parameters[0].device
        if self.means[0].device != device:  # they came from a checkpoint
            self.means, self.squares = ([t.to(device) for t in kept] for kept in (self.means, self.squares))
        adam(
            [parameter.detach() for parameter in parameters],
            [gradient.contiguous() for gradient in gradients],
            self.means,
            self.squares,
            [],
            list(torch.full((len(parameters),), float(self.steps), device=device)),
            fused=all(parameter.is_contiguous() for parameter in parameters),
            amsgrad=False,
            beta1=0.9,
            beta2=0.99,
            lr=rate,
            weight_decay=0.0,
            eps=1e-15,  # so that the objective's units do not matter
            maximize=True,
        )
        self.steps += 1
