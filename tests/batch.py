"""A small study as a program, for the tests that kill it, resume it and spread it over workers."""

import sys

from gpcore.escaping import csv_bytes
from gpcore.studies.alignment.study import Alignment
from gpcore.study.workspace import Workspace

SMALL = {
    "datasets": ["slump"],
    "runs": 3,
    "population_size": 20,
    "generations": 12,
    "methods": ["stgp", "gsgp", "esagp2", "pogp", "align", "nested_align_6"],
    "baselines": ["mean"],
    "early_code": False,
    "controls": False,
}


def runs_csv(workspace, **changes):
    return csv_bytes(Alignment(SMALL | changes, workspace).comparison.runs.drop(columns="seconds"))


if __name__ == "__main__":
    sys.stdout.buffer.write(runs_csv(Workspace.of(sys.argv[1], 2), runs=int(sys.argv[2])))
