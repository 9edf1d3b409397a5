"""Vectors for texts and pictures, from pretrained models."""
