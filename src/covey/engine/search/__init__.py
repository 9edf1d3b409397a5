"""Exact search and assignment: screen with a proven bound, then check in float64."""
