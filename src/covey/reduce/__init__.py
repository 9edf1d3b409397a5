"""Fewer, better columns: scaling, PCA, LDA and information gain."""
