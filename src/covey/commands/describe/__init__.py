"""`covey describe`, and the files that it writes."""

from covey.store.earlier import REPORT_FILE

COLUMNS = "columns.csv"
FILES = COLUMNS, REPORT_FILE
