"""`covey classify`."""
