"""LDA's ELBO, and its nodes of the barrier bound. Both are evaluated in float64."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Self

import torch
from torch import Tensor

from torchmep.models.curvature import Hessian
from torchmep.models.lda import fused, portable
from torchmep.models.lda.documents import Documents


def backend(tensor: Tensor) -> ModuleType:
    """`fused` on the CPU, and `portable` elsewhere."""
    return fused if tensor.is_cpu else portable


def _log_normaliser(factors: tuple[Tensor, Tensor], priors: tuple[float, float]) -> float:
    """A: Σ over all Dirichlet factors of log Beta(factor) − log Beta(prior)."""
    return sum(
        backend(rows).log_beta(rows)
        - len(rows) * (rows.shape[1] * math.lgamma(prior) - math.lgamma(rows.shape[1] * prior))
        for rows, prior in zip(factors, priors, strict=True)
    )


def slopes(start: Iterable[Tensor], end: Iterable[Tensor]) -> tuple[float, float]:
    """A's slope at `start` on the line to `end`, and its rise on the way: the symmetrised KL."""
    by_topics, by_documents = (backend(a).slopes(a, b) for a, b in zip(start, end, strict=True))
    return by_topics[0] + by_documents[0], by_topics[1] + by_documents[1]


def _updated(
    documents: Documents, lam: Tensor, gamma: Tensor, alpha: float, eta: float
) -> tuple[tuple[Tensor, Tensor], float]:
    lam, gamma = (
        rows.to(torch.float64, copy=True, memory_format=torch.contiguous_format) for rows in (lam, gamma)
    )
    return (lam, gamma), backend(lam).update(documents, lam, gamma, alpha, eta, with_entropy=True)


@dataclass(frozen=True)
class LDANode:
    factors: tuple[Tensor, Tensor]  # λ and γ after one update
    log_normaliser: float
    elbo: float

    @classmethod
    def at(cls, documents: Documents, lam: Tensor, gamma: Tensor, alpha: float, eta: float) -> Self:
        factors, entropy = _updated(documents, lam, gamma, alpha, eta)
        log_normaliser = _log_normaliser(factors, (eta, alpha))
        return cls(factors, log_normaliser, log_normaliser + entropy)

    def slopes(self, other: Self) -> tuple[float, float]:
        return slopes(self.factors, other.factors)


def fisher_hessian(documents: Documents, lam: Tensor, gamma: Tensor, alpha: float, eta: float) -> Hessian:
    """The Hessian at a stationary point, relative to the Fisher matrix F: the update's Jacobian − 1.

    A row's F is diag(ψ′) − ψ′(total), so F^±½ is a scaling and a stretch along one direction.
    """
    here = lam.double(), gamma.double()
    scales = [rows.polygamma(1).rsqrt() for rows in here]
    norms = [scale.norm(dim=1, keepdim=True) for scale in scales]
    axes = [scale / norm for scale, norm in zip(scales, norms, strict=True)]
    stretches = [
        (1 - rows.sum(1, keepdim=True).polygamma(1) * norm**2).clamp(min=1e-12).rsqrt()
        for rows, norm in zip(here, norms, strict=True)
    ]

    def stretched(rows: Tensor, part: int, power: int) -> Tensor:
        return rows + (stretches[part] ** power - 1) * axes[part] * (axes[part] * rows).sum(1, keepdim=True)

    def product(direction: Tensor) -> Tensor:
        parts = direction.to(here[0]).split([lam.numel(), gamma.numel()])
        moves = [1e-5 * scales[i] * stretched(parts[i].view_as(here[i]), i, 1) for i in range(2)]
        ahead, behind = (
            _updated(documents, here[0] + sign * moves[0], here[1] + sign * moves[1], alpha, eta)[0]
            for sign in (1, -1)
        )
        changes = [stretched((ahead[i] - behind[i]) / (2e-5 * scales[i]), i, -1).flatten() for i in range(2)]
        return torch.cat(changes).cpu() - direction

    return Hessian(product, lam.numel() + gamma.numel())


class ELBO(torch.autograd.Function):
    """The value and gradient come from the fast kernels. Higher derivatives come from the plain formula."""

    @staticmethod
    def forward(documents: Documents, lam: Tensor, gamma: Tensor, alpha: float, eta: float) -> Tensor:
        here = lam.detach().double(), gamma.detach().double()
        updated, entropy = _updated(documents, *here, alpha, eta)
        value = entropy + _log_normaliser(here, (eta, alpha)) + slopes(here, updated)[0]
        return here[0].new_tensor(value)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.documents, lam, gamma, *ctx.priors = inputs
        ctx.save_for_backward(lam, gamma)

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            lam, gamma = (p if p.requires_grad else p.detach().requires_grad_() for p in ctx.saved_tensors)
            value = portable.differentiable_elbo(ctx.documents, lam, gamma, *ctx.priors)
            return None, *torch.autograd.grad(value, (lam, gamma), outer, create_graph=True), None, None
        lam, gamma = (rows.detach().double() for rows in ctx.saved_tensors)
        updated = _updated(ctx.documents, lam, gamma, *ctx.priors)[0]
        # An update is the natural gradient, so the gradient is the Fisher matrix times its change.
        gradients = (_fisher_product(old, new - old) for old, new in zip((lam, gamma), updated, strict=True))
        return None, *(outer[0] * gradient for gradient in gradients), None, None


def _fisher_product(rows: Tensor, change: Tensor) -> Tensor:
    return rows.polygamma(1) * change - rows.sum(1, keepdim=True).polygamma(1) * change.sum(1, keepdim=True)
