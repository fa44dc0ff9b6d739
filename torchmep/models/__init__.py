"""Models that can be put on the string."""
