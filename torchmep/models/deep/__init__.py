"""The sparse Gamma deep exponential family."""
