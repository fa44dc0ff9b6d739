"""Paths between optima, for any model."""
