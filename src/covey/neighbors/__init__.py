"""Exact nearest neighbours: search, and classifying or predicting by them."""
