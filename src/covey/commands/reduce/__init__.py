"""`covey reduce`, and the files that it writes."""

from covey.store.earlier import MODEL_FILE, REPORT_FILE

PROJECTED, COMPONENTS = "projected.csv", "components.csv"
FILES = PROJECTED, COMPONENTS, MODEL_FILE, REPORT_FILE
