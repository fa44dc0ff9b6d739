"""Models whose ELBO is a Monte Carlo estimate."""
