"""`covey label`, and the files that it writes."""

from covey.store.earlier import MODEL_FILE, REPORT_FILE

LABELS = "labels.csv"
FILES = LABELS, MODEL_FILE, REPORT_FILE
SCORES = "scores.csv"
TRIAL_FILES = SCORES, REPORT_FILE
