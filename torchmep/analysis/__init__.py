"""Questions about fitted models."""
