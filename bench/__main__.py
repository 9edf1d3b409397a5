"""Run suites, and put each table that they yield between its markers in docs/benchmarks.md."""

import argparse
import importlib
import os
import re
import time
import warnings
from pathlib import Path

from bench import machine

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"


def main():
    parser = argparse.ArgumentParser("bench/run", description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="suite[:table]", help="default: the page's")
    parser.add_argument("--avx2", action="store_true", help="hold Covey and its peers to AVX2")
    parser.add_argument("--dry", action="store_true", help="print, and leave the page as it is")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    # The libraries read these as they load, so none may be imported before this point.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    os.environ.update(machine.AVX2 if options.avx2 else {})
    suffix = " avx2" if options.avx2 else ""
    for wanted in options.tables or re.findall(rf"<!-- (\w+:\w+){suffix} -->", PAGE.read_text()):
        suite, _, only = wanted.partition(":")
        tables = importlib.import_module(f"bench.{suite}").TABLES
        for name in [only] if only else tables:
            print(f"\n{suite}:{name}{suffix}\n")
            start = time.perf_counter()
            table = _printed(tables[name](), machine.description(options.avx2))
            print(f"That took {time.perf_counter() - start:.0f} s.")
            if not (options.dry or os.environ.get("COVEY_CASES")):
                _publish(f"{suite}:{name}{suffix}", table)


def _printed(rows, caption):
    lines = []
    for row in rows:
        line = f"| {' | '.join(map(str, row))} |"
        lines.append(line if lines else f"{line}\n|{'---|' * len(row)}")
        print(lines[-1], flush=True)
    lines.append(f"\n*{caption}*")
    print(lines[-1])
    return "\n".join(lines)


def _publish(marker, table):
    before, start, rest = PAGE.read_text().partition(f"<!-- {marker} -->\n")
    if start:
        PAGE.write_text(before + start + table + "\n" + rest[rest.index("<!-- end -->") :])


if __name__ == "__main__":
    main()
