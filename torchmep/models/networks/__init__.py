"""What neural networks need on a string: their symmetries, safe copies and batch statistics."""
