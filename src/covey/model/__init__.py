"""An estimator with its preparation, and its answers for the rows of a file."""
