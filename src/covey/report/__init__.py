"""Figures, and the one-file HTML page that holds them."""
