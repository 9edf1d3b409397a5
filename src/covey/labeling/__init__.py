"""Labels for a whole set, from a few answers."""
