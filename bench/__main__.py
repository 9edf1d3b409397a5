"""Run suites, and put each table that they yield between its markers in docs/benchmarks.md."""

import importlib
import re
import sys
import warnings
from pathlib import Path

SUITES = [
    "sweep",
    "commands",
    "kmeans",
    "files",
    "neighbors",
    "reduce",
    "labeling",
    "palette",
    "regress",
    "scale",
]
PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"


def main():
    warnings.simplefilter("ignore")
    for wanted in sys.argv[1:] or SUITES:
        suite, _, only = wanted.partition(":")
        for name, measure in importlib.import_module(f"bench.{suite}").TABLES.items():
            if only in ("", name):
                print(f"\n{suite}:{name}")
                lines = []
                for row in measure():
                    lines.append(f"| {' | '.join(map(str, row))} |")
                    print(lines[-1], flush=True)
                    if len(lines) == 1:
                        lines.append("|" + "---|" * len(row))
                marks = f"<!-- {suite}:{name} -->\n", "<!-- end -->"
                table = marks[0] + "\n".join(lines) + "\n" + marks[1]
                page = re.sub(
                    ".*?".join(marks),
                    lambda _, table=table: table,
                    PAGE.read_text(),
                    flags=re.DOTALL,
                )
                PAGE.write_text(page)


if __name__ == "__main__":
    main()
