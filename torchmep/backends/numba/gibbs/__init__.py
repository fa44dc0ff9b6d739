"""Collapsed Gibbs sweeps on the CPU. A chain holds only its tokens' topics, and counts them as it goes."""
