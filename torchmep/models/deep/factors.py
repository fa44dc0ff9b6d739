"""The factors of the upper layers: generalised inverse Gaussians, q(z) ∝ z^(a − 1) exp(−ρ z − τ / z).

Their order a is the prior's shape. A factor is kept as its mean and its count c = τ E[1/z], which plays the part of
a Gamma factor's expected count: the mean is (a + c) / ρ, and at c = 0 the factor is a Gamma. Any two positive numbers
are a factor, so blends of factors are too.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, kve
from torch import Tensor

from torchmep.models.deep.curves import Curve

LEAST_COUNT = 1e-6


class Factor(NamedTuple):
    mean: Tensor
    count: Tensor  # type: ignore[assignment]
    harmonic: Tensor  # 1 / E[1/z]

    def scaled(self, scale: Tensor) -> "Factor":
        return Factor(self.mean * scale, self.count, self.harmonic * scale)


class InverseGaussians:
    """Those of one order. All but their scale depends on ρτ alone, through Bessel functions, which are tabled."""

    def __init__(self, shape: float) -> None:
        self.shape, log_product = shape, np.linspace(-125, 40, 8000)
        root = np.exp(log_product / 2)
        bessel = kve(shape, 2 * root)
        count = root * kve(shape - 1, 2 * root) / bessel
        log_ratio = log_product - np.log(count * (shape + count))
        log_integral = np.log(2 * bessel) + shape * log_product / 2 - 2 * root
        cost = gammaln(shape) - log_integral - 2 * count + shape * np.log1p(count / shape)
        kept = count >= LEAST_COUNT
        log_count = np.log(count[kept])
        self._log_count = Curve(log_product[kept], log_count)
        self._log_ratio, self._cost = Curve(log_count, log_ratio[kept]), Curve(log_count, cost[kept])

    def factor(self, mean: Tensor, count: Tensor) -> Factor:
        return Factor(mean, count, mean * self._log_ratio(count.log()).exp())

    def best(self, rate: Tensor, inverse_rate: Tensor) -> Factor:
        """The factor with that ρ and τ."""
        count = self._log_count((rate * inverse_rate).log()).exp()
        return self.factor((self.shape + count) / rate, count)

    def divergence(self, factor: Factor, mean: Tensor | float, harmonic: Tensor | float) -> Tensor:
        """Σ E KL(q ‖ Gamma(a, a / m)), with log `mean` for E log m and 1 / `harmonic` for E[1/m]."""
        misfit = factor.mean / harmonic - (factor.mean / mean).log() - 1
        return self.shape * misfit.sum() + self._cost(factor.count.log()).sum()


inverse_gaussians = cache(InverseGaussians)
