"""Data in; results and models out."""
