"""`covey predict`."""
