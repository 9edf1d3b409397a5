"""`covey compress`."""
