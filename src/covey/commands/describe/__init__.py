"""`covey describe`."""
