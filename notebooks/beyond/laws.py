"""Known laws of physics, and one attempt to recover one from sampled data."""

import time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpcore.engine.reductions import rmse
from gpcore.model.model import parse
from gpcore.study.holdout import seeded_copy
from gpcore.study.task import Result

RECOVERED = 1e-6  # relative error outside the training range
_CANDIDATES = 200_000  # for the outside rows, which for some laws are a small corner


class Law(NamedTuple):
    formula: str
    ranges: dict[str, tuple[float, float]]


def _law(formula: str, **ranges: tuple[float, float]) -> Law:
    return Law(formula, ranges)


_U = (1.0, 5.0)
LAWS = {
    "gravitation": _law(
        "6.674e-11 * m1 * m2 / r^2", m1=(1e23, 1e25), m2=(1e20, 1e22), r=(1e8, 5e8)
    ),
    "kepler": _law("2 * pi * sqrt(a^3 / (6.674e-11 * M))", a=(5e10, 3e11), M=(1e30, 4e30)),
    "pendulum": _law("2 * pi * sqrt(L / g)", L=(0.2, 2), g=(1.6, 25)),
    "ideal_gas": _law("8.314 * n * T / V", n=_U, T=(250, 400), V=(0.01, 0.1)),
    "van_der_waals": _law("8.314 * T / (V - 4.3e-5) - 0.364 / V^2", T=(320, 500), V=(2e-4, 1e-3)),
    "stefan_boltzmann": _law("5.67e-8 * A * (T^4 - T0^4)", A=_U, T=(400, 900), T0=(250, 350)),
    "poiseuille": _law(
        "pi * p * r^4 / (8 * mu * L)", p=(1e3, 5e3), r=(1e-3, 3e-3), mu=(1e-3, 4e-3), L=_U
    ),
    "bernoulli": _law(
        "p + 0.5 * rho * v^2 + 9.81 * rho * h", p=(9e4, 2e5), rho=(700, 1300), v=(1, 10), h=_U
    ),
    "free_fall": _law("h + v * t - 4.905 * t^2", h=(10, 100), v=(0, 20), t=(0, 3)),
    "projectile": _law("v^2 * sin(2 * angle) / 9.81", v=(5, 30), angle=(0.1, 1.2)),
    "snell": _law("n1 * sin(angle) / n2", n1=(1, 1.4), n2=(1.5, 2.4), angle=(0.1, 1.2)),
    "malus": _law("I * cos(angle)^2", I=_U, angle=(0, 3)),
    "rocket": _law("u * log(m0 / m)", u=(2000, 4500), m0=(5e4, 2e5), m=(5e3, 3e4)),
    "decay": _law("N * exp(-0.6931 * t / half_life)", N=(100, 1000), t=(0, 10), half_life=(2, 8)),
    "capacitor": _law(
        "V * (1 - exp(-t / (R * C)))", V=(3, 12), t=(0.1, 2), R=(1e3, 5e3), C=(1e-4, 5e-4)
    ),
    "arrhenius": _law("A * exp(-E / (8.314 * T))", A=(1e3, 5e3), E=(1e4, 2e4), T=(300, 600)),
    "parallel_resistors": _law("R1 * R2 / (R1 + R2)", R1=(10, 100), R2=(10, 100)),
    "lens_maker": _law("(n - 1) * (1 / R1 - 1 / R2)", n=(1.3, 1.9), R1=(0.1, 0.5), R2=(0.6, 2)),
    "doppler": _law("f * (343 + u) / (343 - v)", f=(200, 900), u=(0, 60), v=(0, 100)),
    "lorentz": _law("m / sqrt(1 - (v / 2.998e8)^2)", m=_U, v=(1e7, 2e8)),
    "velocity_addition": _law("(u + v) / (1 + u * v / c^2)", u=(0.1, 1), v=(0.1, 1), c=(1.3, 2)),
    "impedance": _law("sqrt(R^2 + (w * L - 1 / (w * C))^2)", R=_U, w=_U, L=(0.5, 2), C=(0.1, 1)),
    "damped_wave": _law("A * exp(-g * t) * cos(w * t)", A=_U, g=(0.1, 0.6), w=(1, 3), t=(0, 3)),
    "fermi_dirac": _law("1 / (exp((E - mu) / T) + 1)", E=_U, mu=_U, T=(0.5, 2)),
}


def samples(law: str, rows: int, numbers: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Inputs for training, for a test inside their ranges, and for a test outside.

    Larger inputs often cancel, as in a ratio, and leave the target where it was. So the outside
    rows come from ranges extended upwards by half, and each has both an input beyond its training
    range and a target that is higher or lower than every training target.
    """
    formula, ranges = LAWS[law]
    low, high = np.array(list(ranges.values()), float).T
    truth = parse(formula)

    def sample(count: int, reach: float) -> pd.DataFrame:
        places = numbers.uniform(0, reach, (count, len(ranges)))
        return pd.DataFrame(low + places * (high - low), columns=list(ranges))

    training, inside = sample(rows, 1), sample(rows, 1)
    seen, candidates = truth.predict(training), sample(_CANDIDATES, 1.5)
    targets = truth.predict(candidates)
    unseen = (candidates > high).any(axis=1) & ((targets < seen.min()) | (targets > seen.max()))
    return {"training": training, "inside": inside, "outside": candidates[unseen].head(rows)}


def law_run(estimator: Any, law: str, noise: float, rows: int, seed: int) -> Result:
    """Fit noisy samples, and score against the true law inside the training range and outside it.

    `noise` is a share of the target's standard deviation.
    """
    numbers, truth = np.random.default_rng(seed), parse(LAWS[law].formula)
    tests = samples(law, rows, numbers)
    y = truth.predict(X := tests.pop("training"))
    started = time.thread_time()
    model = (
        seeded_copy(estimator, seed).fit(X, y + noise * y.std() * numbers.normal(size=rows)).model_
    )
    result = {"seconds": time.thread_time() - started, "size": model.size, "formula": str(model)}
    for name, where in tests.items():
        true = truth.predict(where)
        result[name] = rmse(model.predict(where), true) / rmse(true, 0.0)
    return result
