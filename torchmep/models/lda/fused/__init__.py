"""LDA's numerical work as fused Numba kernels: the CPU's twin of `portable`, with the same functions."""

from torchmep.models.lda.fused.dirichlet import log_beta, slopes
from torchmep.models.lda.fused.drivers import infer, update

__all__ = ["infer", "log_beta", "slopes", "update"]
