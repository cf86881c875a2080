"""`gpcore calibrate`: measure what each operator costs on this machine."""

import argparse

from gpcore.energy.measure import calibrate
from gpcore.energy.meters import best_meter


def run(arguments: argparse.Namespace) -> None:
    costs = calibrate(best_meter())
    print(f"nJ per node and row, {costs.source}: {costs.method}")
    for name, joules in costs.joules.items():
        print(f"{name:10}{joules * 1e9:9.3f} ± {costs.spread[name] * 1e9 / 2:.3f}")
    if path := arguments.out:
        costs.save(path)
        print(f"Saved. Use it with ParetoGP(costs={path!r}) or `-p costs {path}`.")
    else:
        print("To search with these costs, save them with --out COSTS.json.")
