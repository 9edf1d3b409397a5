"""k-means: its steps, starts, refinement, and the choice of k."""
