"""The command line: Hydra config in, files out."""
