"""The parts from which to write a search of one's own. docs/extending.md describes them."""

from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import join
from gpcore.engine.rng import uniforms
from gpcore.engine.variation import crossover, grow, mutate, primitives, ramped
from gpcore.search.evolver import Evolver
from gpcore.search.generation import Generation
from gpcore.search.selection import tournament

__all__ = [
    "Evolver",
    "Generation",
    "crossover",
    "evaluate",
    "grow",
    "join",
    "mutate",
    "primitives",
    "ramped",
    "tournament",
    "uniforms",
]
