"""`covey predict`, and the files that it writes."""

PREDICTIONS = "predictions.csv"
FILES = (PREDICTIONS,)
