"""`covey regress`, and the files that it writes."""

from covey.store.earlier import MODEL_FILE, REPORT_FILE

COEFFICIENTS, PREDICTIONS = "coefficients.csv", "predictions.csv"
FILES = COEFFICIENTS, PREDICTIONS, MODEL_FILE, REPORT_FILE
