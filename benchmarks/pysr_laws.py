"""MultiAlign beside PySR on the `srbench` study's random laws. PySR gets ten times the CPU time.

micromamba create -p DIR -c conda-forge python=3.11 pysr=0.16.8 julia=1.9 \\
    "numpy<2" "scikit-learn<1.5"
python benchmarks/pysr_laws.py DIR [--laws N]

That PySR is from January 2024. It is the one that carries its Julia packages, and needs no network.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd

import gpcore
from gpcore.studies.srbench.feynman import noisy_sample
from gpcore.studies.srbench.random_laws import FIRST_REPORTED_SEED, is_found, random_law

ROWS, NOISE_LEVELS, TIME_FACTOR = 1000, (0.0, 0.01), 10


def our_runs(n_laws: int) -> list[dict]:
    """Each table, with what MultiAlign makes of it."""
    gpcore.MultiAlign(generations=1).fit(*gpcore.datasets.load("slump"))  # loads the kernels
    runs = []
    for seed in range(FIRST_REPORTED_SEED, FIRST_REPORTED_SEED + n_laws):
        _, law, ranges = random_law(seed)
        for noise in NOISE_LEVELS:
            X, y, *_ = noisy_sample(law, ranges, noise, ROWS, seed)
            started = time.process_time()
            model = gpcore.MultiAlign(random_state=seed).fit(X, y).model_
            seconds = time.process_time() - started
            table = {"X": X.to_dict("list"), "y": y.tolist(), "budget": TIME_FACTOR * seconds}
            runs.append(
                {"seed": seed, "noise": noise, "ours": str(model), "seconds": seconds} | table
            )
    return runs


def pysr_runs(runs: list[dict], environment: str) -> list[dict]:
    """All in one process, since each process compiles for minutes."""
    with tempfile.TemporaryDirectory() as folder:
        tables, results = Path(folder, "tables.json"), Path(folder, "results.json")
        tables.write_text(json.dumps(runs), encoding="utf-8")
        worker = Path(__file__).with_name("pysr_worker.py").resolve()
        command = ["micromamba", "run", "-p", environment, "python", worker, tables, results]
        subprocess.run(command, check=True, cwd=folder)
        return json.loads(results.read_text(encoding="utf-8"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("environment", help="the folder of an environment with PySR")
    parser.add_argument("--laws", type=int, default=10)
    options = parser.parse_args()
    runs, rows = our_runs(options.laws), []
    for ours, theirs in zip(runs, pysr_runs(runs, options.environment), strict=True):
        _, law, ranges = random_law(ours["seed"])
        rows.append(
            {
                "noise": ours["noise"],
                "tables": 1,
                "MultiAlign": is_found(ours["ours"], law, ranges),
                "PySR's choice": is_found(theirs["chosen"], law, ranges),
                "anywhere on PySR's front": any(is_found(f, law, ranges) for f in theirs["front"]),
                "our CPU s": ours["seconds"],
                "its CPU s": theirs["seconds"],
            }
        )
    print(pd.DataFrame(rows).groupby("noise").sum().round().to_string())


if __name__ == "__main__":
    main()
