"""`covey neighbors`."""
