"""`covey reduce`."""
