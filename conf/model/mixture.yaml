# A conjugate Bayesian mixture of Gaussians.
name: mixture
