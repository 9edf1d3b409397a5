"""Moments, matrix products, QR factors and exact sums."""
