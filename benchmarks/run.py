"""Run the benchmarks, or the named ones, and print their tables as Markdown.

The other scripts here need a download or another environment, or have a table of their own in the
manual. Each says how to run it.
"""

import sys

import accuracy
import business
import limit
import optimisers
import scaling
import speed
from threadpoolctl import threadpool_limits

from gpcore.errors import unknown


def main(wanted):
    modules = (speed, limit, scaling, accuracy, business, optimisers)
    known = [part.__name__ for module in modules for part in module.PARTS]
    for name in set(wanted) - set(known):
        sys.exit(str(unknown("benchmark", name, known)))
    for module in modules:
        parts = [part for part in module.PARTS if not wanted or part.__name__ in wanted]
        if parts:
            print(f"\n| {' | '.join(module.COLUMNS)} |\n|{' --- |' * len(module.COLUMNS)}")
        for row in (row for part in parts for row in part()):
            cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:])
