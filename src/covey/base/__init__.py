"""The estimator protocol, input validation and scoring."""
