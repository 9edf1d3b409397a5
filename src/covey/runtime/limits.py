"""The sizes past which input is refused. docs/files.md states them."""

from covey.runtime.errors import InputError

# Squares of such values, weighted and summed over any data that exists, stay finite.
LARGEST_VALUE = 1e130
LARGEST_WEIGHT = 1e25
MOST_COLUMNS = 2**22
MOST_SPARSE_VALUES = 2**30
MOST_TABLE_COLUMNS = 100_000
MOST_PIXELS = 150_000_000
MOST_UNPACKED_BYTES = 8 * 2**30
MOST_ARCHIVE_MEMBERS = 2_000_000
MOST_SHEET_BYTES = 2**31
MOST_CATEGORIES = 1_000
MOST_CLASSES = 1_000_000
MOST_PAIRS = 50_000_000
MOST_DEGREE = 50
MOST_TERMS = 3000
MOST_EXPANDED_TERMS = 50_000
MOST_EXPANDED_VALUES = 2**30
MOST_NESTING = 100
# The squares of smaller differences underflow.
LEAST_RANGE = 1e-140


def refuse_above(amount: int, limit: int, name: str, what: str, advice: str) -> None:
    if amount > limit:
        raise InputError(f"{name} has more than {limit:,} {what}, which is the limit. {advice}")
