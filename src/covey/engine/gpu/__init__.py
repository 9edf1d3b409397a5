"""Exact search and assignment on an NVIDIA GPU. `blocks.gpu` is the only way in."""
