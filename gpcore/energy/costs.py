"""The table of what each node and column costs, which makes a search quick and repeatable."""

import json
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from difflib import get_close_matches
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from gpcore.engine.compiled import Codes, Floats
from gpcore.engine.forest import Forest
from gpcore.engine.operators import CLIP, CODES, FIRST_VARIABLE, OWN, operator_body
from gpcore.errors import DataWarning, InputError, unknown
from gpcore.files import write_atomically
from gpcore.model.model import Model
from gpcore.pickling import stored
from gpcore.validation import annotations, checked

NODES = CODES | {"variable": FIRST_VARIABLE, "constant": -1}  # a code of each kind, by name
FEMTO = 1e15
_SHIPPED = Path(__file__).with_name("costs.json")


@stored("costs")
@dataclass(frozen=True)
class Costs:
    """Joules per row, and how they were found.

    Parameters
    ----------
    joules : dict of str to float
        By operator, and for "variable" and "constant". Any other name is a column's, whose cost a
        formula pays once if it reads that column. A column named like an operator goes in
        backticks. If only columns are listed, the nodes cost what the shipped table says.
    spread : dict of str to float, optional
        The interquartile range of each measurement.
    source : str, default="user"
        The label that figures give these energies, such as "rapl", "estimated" or "wattmeter".
    method : str, optional
        How the costs were measured.
    """

    joules: dict[str, Annotated[float, Field(ge=1e-15, le=1e3)]]
    spread: dict[str, float] = field(default_factory=dict)
    source: str = "user"
    method: str = "written by hand"

    def __post_init__(self) -> None:
        checked(Costs, vars(self))

    @cached_property
    def nodes(self) -> dict[str, float]:
        """The joules of each kind of node that has a price.

        A table may leave out the operators after `clip`, such as `tanh`. They cost what `exp` does.
        """
        listed = {name: self.joules[name] for name in NODES if name in self.joules}
        if not listed:
            return _shipped().nodes
        later = [name for name, code in CODES.items() if code > CLIP and "exp" in listed]
        return {name: listed.get(name) or listed["exp"] for name in [*listed, *later]}

    @cached_property
    def _built_in(self) -> Floats:
        """`by_code`, before any user-defined operator is priced."""
        costs = np.full(FIRST_VARIABLE + 2, np.nan)
        for name, joules in self.nodes.items():
            costs[NODES[name]] = np.rint(joules * FEMTO)
        return costs

    @property
    def by_code(self) -> Floats:
        """Whole femtojoules, whose sum is the same in any order. NaN marks a node with no price.

        The last entry is a constant's. A user-defined operator that the table does not list costs
        what the operators and constants of its body do.
        """
        costs = self._built_in.copy()
        for code, definition in list(OWN.definitions.items()):
            if definition.name in self.joules:
                costs[code] = np.rint(self.joules[definition.name] * FEMTO)
            else:
                body = Forest.from_postfix([operator_body(code)]).codes
                costs[code] = costs[np.maximum(body[body < FIRST_VARIABLE], -1)].sum()
        return costs

    def of_nodes(self, codes: Codes) -> float:
        """Joules per row for these nodes."""
        kinds = np.clip(codes, -1, FIRST_VARIABLE)
        total = self.by_code[kinds].sum()
        if np.isnan(total):
            self.check_nodes(kinds.tolist())
        return float(total / FEMTO)

    def of_columns(self, columns: Iterable[str]) -> dict[str, float]:
        """Joules per row for each of these columns that has a price."""
        entries = {column: self._entry_for(column) for column in columns}
        return {
            column: self.joules[name] for column, name in entries.items() if name in self.joules
        }

    def of_inputs(self, model: Model) -> float:
        """Joules per row for the columns that the model reads."""
        read = (model.schema.variables[j].column for j in model.used)
        return sum(self.of_columns(read).values(), 0.0)

    def check_nodes(self, codes: Iterable[int]) -> None:
        """Refuse a table that has no price for one of these nodes."""
        costs, names = self.by_code, {code: name for name, code in NODES.items()}
        names |= {code: definition.name for code, definition in list(OWN.definitions.items())}
        if missing := dict.fromkeys(names[code] for code in codes if np.isnan(costs[code])):
            raise InputError(f"The cost table has no entry for {', '.join(missing)}.")

    def check_columns(self, columns: Sequence[str]) -> None:
        """Refuse an entry that misspells a column, and warn of one that may be meant for one."""
        entries = [self._entry_for(column) for column in columns]
        known = {*NODES, *entries, *(each.name for each in list(OWN.definitions.values()))}
        unused = [name for name in self.joules if name not in known]
        unpriced = {entry.casefold(): entry for entry in entries if entry not in self.joules}
        for name in unused:
            if near := get_close_matches(name.casefold(), unpriced, n=1, cutoff=0.75):
                raise InputError(
                    f"The cost table's entry {name!r} is no operator and no column. "
                    f"Did you mean {unpriced[near[0]]!r}?"
                )
        if unused and unpriced:
            warnings.warn(
                f"The cost table prices {', '.join(map(repr, unused))}, but there is no such "
                "operator or column here.",
                DataWarning,
                stacklevel=2,
            )

    def _entry_for(self, column: str) -> str:
        """The key under which `joules` would price this column."""
        quoted = f"`{column}`"
        return quoted if column in NODES or quoted in self.joules else column

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(path, (json.dumps(asdict(self), indent=1) + "\n").encode())


def load_costs(path: str | os.PathLike[str] | Costs | None = None) -> Costs:
    """The cost table in a JSON file, whose keys are those of `Costs`, or else the shipped one."""
    if path is None or isinstance(path, Costs):
        return path or _shipped()
    try:
        table = json.loads(Path(path).read_bytes())
        if not isinstance(table, dict) or "joules" not in table:
            raise InputError('It must have the form {"joules": {"add": 7e-10, ...}}.')
        for name in table.keys() - annotations(Costs):
            raise unknown("key", name, annotations(Costs))
        return Costs(**table)
    except OSError as error:
        raise InputError(f"The cost table {path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a table of costs: {error}") from None


@cache
def _shipped() -> Costs:
    return load_costs(_SHIPPED)


def model_energy(model: Model, costs: Costs | None = None) -> tuple[float, str]:
    """Joules per predicted row for the formula as printed, and the cost table's source."""
    costs = load_costs(costs)
    return costs.of_nodes(model.tree.codes) + costs.of_inputs(model), costs.source
