"""The cost table that the searches use, and how well it agrees with measuring whole formulas."""

from typing import Any

import numpy as np
import pandas as pd

from gpcore.energy.costs import load_costs
from gpcore.energy.measure import measure_formula
from gpcore.energy.meters import ADVICE, Meter
from gpcore.engine.correlation import correlation
from gpcore.engine.operators import OPERATORS, operator_codes
from gpcore.model.model import parse
from gpcore.studies.similarity.paper import colour, energy_label, label
from gpcore.studies.similarity.study import Similarity
from gpcore.study.plots import PALETTE, legend_below, panels
from gpcore.study.report import plain, say


def provenance(study: Similarity, meter: Meter) -> Any:
    costs = load_costs(study.parameters.costs)
    here = f"{meter.reason} {ADVICE}" if meter.reason else "This machine's counters can be read."
    return say(
        f"The cost table's source is **{costs.source}** ({plain(costs.method)}). {plain(here)}"
    )


def operator_costs(study: Similarity) -> Any:
    costs = load_costs(study.parameters.costs)
    names = [OPERATORS[code].name for code in operator_codes(study.parameters.operators)]
    table = pd.DataFrame({"joules": costs.joules, "spread": costs.spread}).fillna(0)
    table = table.loc[[*names, "variable", "constant"]].sort_values("joules", kind="stable")
    figure, (axes,) = panels(size=(6.4, 2.6))
    nanojoules, margins = table["joules"] * 1e9, table["spread"] * 0.5e9
    bars = axes.barh(table.index, nanojoules, xerr=margins, color=PALETTE[0])
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.margins(x=0.1)
    axes.set_xlabel(energy_label(costs.source))
    figure.suptitle("What one node costs")
    numbers = table.reset_index(names="node").assign(energy_source=costs.source)
    return study.report.figure("operator_costs", figure, numbers)


def measured_again(study: Similarity, meter: Meter) -> pd.DataFrame:
    """The first run's front of each optimiser, with every formula measured as a whole."""
    points = study.points(metric=study.parameters.metrics[0], seed=0)
    readings = [
        measure_formula(model.tree, model.schema.encode(study.benchmark.X), meter)
        for model in map(parse, points["formula"])
    ]
    return points.join(pd.DataFrame(readings).add_prefix("measured_"))


def agreement(study: Similarity, measured: pd.DataFrame) -> Any:
    figure, (axes,) = panels(size=(6.4, 4.0))
    for name, rows in measured.groupby("optimiser", sort=False):
        x, y, spread = (rows[c] * 1e9 for c in ("energy", "measured_joules", "measured_spread"))
        axes.errorbar(x, y, spread, fmt="o", ms=4, lw=0.8, color=colour(name), label=label(name))
    axes.axline((0, 0), slope=1, color="black", linewidth=0.8)
    axes.set_xlabel(f"From the table: {energy_label(measured['energy_source'].iloc[0])}")
    axes.set_ylabel(f"Run whole: {energy_label(measured['measured_source'].iloc[0])}")
    legend_below(figure)
    figure.suptitle("The cost table against whole formulas (the line is equality)")
    return study.report.figure("energy_agreement", figure, measured)


def agreement_in_words(measured: pd.DataFrame) -> Any:
    readings = measured["measured_joules"]
    table, size = (correlation("pearson", measured[c], readings) for c in ("energy", "size"))
    sums = np.column_stack([measured["energy"] * 1e9, np.ones(len(measured))])
    slope, offset = np.linalg.lstsq(sums, readings * 1e9)[0]
    return say(
        f"Over {len(measured)} formulas, the readings correlate at **{table:.3f}** with the "
        f"table and at {size:.3f} with size alone. A reading is about {slope:.2f} times the "
        f"table's sum, plus {offset:.1f} nJ."
    )
