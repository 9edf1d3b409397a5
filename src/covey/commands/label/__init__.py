"""`covey label`."""
