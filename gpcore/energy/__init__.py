"""What a formula costs to run: read from RAPL counters where there are any, else estimated."""

from gpcore.energy.costs import Costs, load_costs, model_energy

__all__ = ["Costs", "load_costs", "model_energy"]
