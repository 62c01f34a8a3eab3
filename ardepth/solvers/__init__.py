"""The numerical core: pure JAX, with no input checks, I/O or plotting."""
