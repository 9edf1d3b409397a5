"""`covey cluster`, and the files that it writes."""

from covey.store.earlier import MODEL_FILE, REPORT_FILE

LABELS, CENTRES = "labels.csv", "centres.csv"
FILES = LABELS, CENTRES, MODEL_FILE, REPORT_FILE
