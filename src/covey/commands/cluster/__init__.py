"""`covey cluster`."""
