"""The table of what each kind of node costs, which makes a search quick and repeatable."""

import json
import os
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from gpcore.compiled import Codes, Floats
from gpcore.errors import InputError
from gpcore.expression.model import Model
from gpcore.expression.operators import CODES, FIRST_VARIABLE
from gpcore.files import write_atomically
from gpcore.validation import checked

NODES = (*CODES, "variable", "constant")
FEMTO = 1e15


@dataclass(frozen=True)
class Costs:
    """Joules per node and row, and how they were found."""

    joules: dict[str, Annotated[float, Field(ge=1e-15, le=1e-3)]]
    spread: dict[str, float]
    source: Literal["rapl", "estimated"]
    method: str

    @cached_property
    def femtojoules(self) -> Floats:
        """The costs in the order of NODES, as whole numbers, whose sum is the same in any order."""
        return np.rint([self.joules[name] * FEMTO for name in NODES])

    def of(self, codes: Codes) -> float:
        """Joules per row for these nodes."""
        return float(self.femtojoules[np.clip(codes, -1, FIRST_VARIABLE)].sum() / FEMTO)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(path, (json.dumps(asdict(self), indent=1) + "\n").encode())


def load_costs(path: str | os.PathLike[str] | Costs | None = None) -> Costs:
    """The table that `gpcore calibrate` wrote to `path`, or else the shipped one."""
    if path is None or isinstance(path, Costs):
        return path or _shipped()
    try:
        costs = Costs(**checked(Costs, json.loads(Path(path).read_bytes())))
    except OSError as error:
        raise InputError(f"The cost table {path} cannot be read: {error.strerror}.") from None
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a table from `gpcore calibrate`: {error}") from None
    if missing := [name for name in NODES if name not in costs.joules]:
        raise InputError(f"The cost table {path} has no entry for {', '.join(missing)}.")
    return costs


@cache
def _shipped() -> Costs:
    return load_costs(Path(__file__).with_name("costs.json"))


def model_energy(model: Model, costs: Costs | None = None) -> tuple[float, str]:
    """Joules per predicted row for the formula as printed, and "rapl" or "estimated"."""
    costs = load_costs(costs)
    return costs.of(model.tree.codes), costs.source
