"""What a search yields, and what it needs to carry on later."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from gpcore.expression.model import Model


class Checkpoint(NamedTuple):
    """A generation's number and population. It holds no data, so it can resume on other rows."""

    number: int
    state: Any


@dataclass(eq=False)
class Generation:
    """One step of a search."""

    number: int  # 0 is the initial population
    train_rmse: float  # of `model`
    mean_size: float  # over the population
    build: Callable[[], Model]  # called only if the model is wanted
    state: Any = None  # the population, in the search's own form
    notes: Mapping[str, float] = field(default_factory=dict)  # further columns of `history_`

    @cached_property
    def model(self) -> Model:
        """The model that the search would return if it stopped here."""
        return self.build()


def numbers(resume: Checkpoint | None, last: int) -> range:
    """The generations to yield. A resumed search starts by scoring its checkpoint again."""
    first = resume.number if resume else 0
    return range(first, max(first, last) + 1)
