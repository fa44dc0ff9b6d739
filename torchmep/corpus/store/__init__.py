"""A corpus on disk, mapped into memory and read a few documents at a time."""
