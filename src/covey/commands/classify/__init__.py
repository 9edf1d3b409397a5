"""`covey classify`, and the files that it writes."""

from covey.store.earlier import MODEL_FILE, REPORT_FILE

PREDICTIONS, CONFUSION = "predictions.csv", "confusion.csv"
FILES = PREDICTIONS, CONFUSION, MODEL_FILE, REPORT_FILE
