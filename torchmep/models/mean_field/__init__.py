"""Mean-field inference for a continuous target p ∝ exp(−Φ)."""
