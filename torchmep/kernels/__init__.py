"""What the CPU kernels are made of: Numba settings, threads, SIMD vectors and special functions."""
