"""Growing one member of an ensemble on its share of the rows."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpcore.compiled import Flags
from gpcore.expression.chance import Rng, shuffled
from gpcore.expression.forest import plant
from gpcore.expression.model import Model
from gpcore.expression.operators import MAX, MIN, MUL, operator_codes
from gpcore.expression.reductions import dot
from gpcore.methods.gsgp import SemanticSettings, gsgp
from gpcore.methods.multi.dimension import explore, explorer_of
from gpcore.methods.multi.guards import Guard
from gpcore.methods.rows import Rows, hash_rows
from gpcore.methods.standard import StandardSettings, standard_gp

# A MultiAlign member keeps its best blend within each of these sizes.
_SIZES = {"smooth": (12, 25, 50, 100, 200), "hinged": (20, 50, 100, 200, 350)}
_BAG, _BAG_ROWS = 0.75, 1500
_EPISODES = {"smooth": 3, "hinged": 2}  # per size
_HINGED_COLUMNS = 12  # a hinged member sees this many columns, or 15% if that is more


class Member(NamedTuple):
    kind: str
    salt: int
    rate: float
    models: list[Model]  # one per size

    def bag(self, rows: Rows) -> Flags:
        """Its training rows. They follow from their contents, so a warm start finds them."""
        mixed = hash_rows(rows.columns, rows.target) * np.uint64(2 * self.salt + 1)
        return mixed < np.uint64(self.rate * 2.0**64)


def grow_member(rows: Rows, kind: str, operators: list[str], rng: Rng) -> Member:
    """`kind` is stgp, gsgp, or MultiAlign in its `smooth` or `hinged` flavour."""
    member = Member(kind, int(rng[0]), min(_BAG, _BAG_ROWS / len(rows)), [])
    bag = member.bag(rows)
    own = replace(rows.take(bag) if bag.any() else rows, threads=1)
    codes, guard = operator_codes(operators), Guard(own)
    if kind == "hinged":
        codes = [code for code in codes if code in (MAX, MIN, MUL)] or codes
    explorer = explorer_of(own, codes, most_terms=60)
    if kind in _EPISODES:
        # Averaging will cancel a member's overfitting, so nodes are cheap and columns are hidden.
        explorer.price = (0.05 if kind == "hinged" else 0.5) / len(own)
        if kind == "hinged":
            variables = explorer.words.variables
            seen = shuffled(rng, len(variables))[: max(_HINGED_COLUMNS, len(variables) * 15 // 100)]
            explorer.words = explorer.words._replace(variables=variables[seen])
        for size in _SIZES[kind]:
            explore(rng, explorer, _EPISODES[kind], (size, size))
        blends = [explorer.within(size) for size in _SIZES[kind]]
    else:
        explorer.offer(explorer.problem.blend(_evolve(own, kind, operators, rng).tree))
        blends = explorer.front[-1:]
    return member._replace(models=[guard.model(guard.terms(blend)) for blend in blends])


def _evolve(rows: Rows, kind: str, operators: list[str], rng: Rng) -> Model:
    """A short run on the standardised target. The caller fits its scale back."""
    mean = dot(rows.target, rows.shares)
    standard = replace(rows, target=(rows.target - mean) / (rows.errors(plant([[mean]]))[0] or 1.0))
    if kind == "stgp":
        run = standard_gp(
            standard, StandardSettings(generations=50, max_depth=8, operators=operators), rng, None
        )
    else:
        settings = SemanticSettings(
            generations=30, mutation_depth=3, step_rule="least_squares", operators=operators
        )
        run = gsgp(standard, settings, rng, None)
    return deque(run, maxlen=1)[0].model
