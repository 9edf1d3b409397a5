"""`covey neighbors`, and the files that it writes."""

from covey.store.earlier import MODEL_FILE, REPORT_FILE

NEIGHBORS = "neighbors.csv"
FILES = NEIGHBORS, MODEL_FILE, REPORT_FILE
