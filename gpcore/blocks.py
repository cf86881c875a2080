"""The parts from which to write a search of one's own. docs/extending.md describes them."""

from gpcore.estimators.base import Evolver
from gpcore.expression.chance import uniforms
from gpcore.expression.evaluator import evaluate
from gpcore.expression.forest import join
from gpcore.expression.variation import crossover, grow, mutate, primitives, ramped
from gpcore.methods.generation import Generation
from gpcore.methods.selection import tournament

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
