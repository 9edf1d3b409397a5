"""The compiler, vectors, and the register tile that the kernels are built from."""
