"""A Hessian's extreme eigenvalues, from its products with vectors."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh
from torch import Tensor

_DENSE = 400  # up to this size, one product a column is cheaper and surer than Lanczos


class Hessian(NamedTuple):
    product: Callable[[Tensor], Tensor]  # of flat float64 vectors on the CPU
    size: int

    def largest(self, count: int = 3) -> list[float]:
        """The largest eigenvalues, largest first."""
        if self.size <= _DENSE:
            matrix = torch.stack(
                [self.product(column) for column in torch.eye(self.size, dtype=torch.float64)]
            )
            return torch.linalg.eigvalsh((matrix + matrix.T) / 2).flip(0)[:count].tolist()

        def times(vector: Any) -> Any:
            return self.product(torch.tensor(vector.ravel())).numpy()

        start = np.random.default_rng(0).standard_normal(self.size)
        # Lanczos's tolerance is relative, so move the spectrum away from the eigenvalues near 0.
        shift = float(np.linalg.norm(times(start / np.linalg.norm(start)))) or 1.0
        operator = LinearOperator((self.size, self.size), lambda v: times(v) + shift * v.ravel(), dtype=float)
        try:
            values = eigsh(
                operator, count, which="LA", v0=start, tol=1e-4, maxiter=30, return_eigenvectors=False
            )
        except ArpackNoConvergence as partly:
            values = partly.eigenvalues
        return sorted((values - shift).tolist(), reverse=True)


def autograd_hessian(objective: Callable[[], Tensor], parameters: Sequence[Tensor]) -> Hessian:
    with torch.enable_grad():
        slopes = torch.autograd.grad(objective(), parameters, create_graph=True, materialize_grads=True)
        gradient = torch.cat([slope.flatten() for slope in slopes])

    def product(direction: Tensor) -> Tensor:
        if not gradient.requires_grad:  # the objective is linear
            return torch.zeros_like(direction)
        parts = torch.autograd.grad(
            gradient, parameters, direction.to(gradient), True, materialize_grads=True
        )
        return torch.cat([part.flatten() for part in parts]).to(direction)

    return Hessian(product, len(gradient))
