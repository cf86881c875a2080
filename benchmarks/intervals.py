"""How often the 95% intervals of `gpcore.Formula` hold the true values, by simulation.

python benchmarks/intervals.py [--samples N]
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import gpcore


class Case(NamedTuple):
    formula: str
    truth: dict[str, float]
    x: np.ndarray
    noise: str
    deviation: float  # in the target's units, or as a share of it


CASES = [
    Case("a + b * x", {"a": 1.0, "b": 0.5}, np.arange(6.0), "additive", 0.3),
    Case("V * x / (K + x)", {"V": 200.0, "K": 0.07}, np.geomspace(0.02, 1, 12), "additive", 10.0),
    Case("N * exp(-k * x)", {"N": 80.0, "k": 0.3}, np.linspace(0, 8, 25), "additive", 3.0),
    Case("s * x^p", {"s": 5.67e-8, "p": 4.0}, np.geomspace(3, 3000, 15), "proportional", 0.1),
]


def simulate(case: Case, count: int, random: np.random.Generator) -> Iterator[dict[str, Any]]:
    X = pd.DataFrame({"x": case.x})
    exact = gpcore.parse(case.formula).predict(X.assign(**case.truth))
    for _ in range(count):
        errors = random.normal(0, case.deviation, len(X))
        y = exact + errors if case.noise == "additive" else exact * np.exp(errors)
        fit = gpcore.Formula(case.formula).fit(X, y)
        for name, found in fit.parameters_.iterrows():
            yield {
                "formula": case.formula,
                "rows": len(X),
                "parameter": name,
                "covered": found["low"] <= case.truth[name] <= found["high"],
                "right noise": fit.noise_ == case.noise,
                "a row called wild": bool(fit.outliers_),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, default=100)
    count, random = parser.parse_args().samples, np.random.default_rng(0)
    warnings.simplefilter("ignore", gpcore.SearchWarning)
    runs = pd.DataFrame([row for case in CASES for row in simulate(case, count, random)])
    print(runs.groupby(["formula", "rows", "parameter"], sort=False).mean().to_string())
    print(f"\nOf all {len(runs):,} intervals, {runs['covered'].mean():.1%} hold the true value.")


if __name__ == "__main__":
    main()
