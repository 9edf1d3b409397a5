"""`covey demo`."""
