"""`covey regress`."""
