"""What a search yields, what it keeps for a warm start, and what a warm start refuses."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from gpcore.docstrings import hide_annotations
from gpcore.engine.forest import Forest, tree_depth
from gpcore.engine.operators import OPERATORS
from gpcore.engine.rng import Rng
from gpcore.errors import InputError
from gpcore.model.model import Model
from gpcore.model.own_operators import operator_codes
from gpcore.pickling import stored


@stored("checkpoint")
class Checkpoint(NamedTuple):
    """A generation's number and population. It holds no rows, so it can resume on others."""

    number: int
    state: Any


@dataclass(eq=False)
class Generation:
    """One step of a search.

    Parameters
    ----------
    number : int
        0 is the initial population.
    train_rmse : float
        The error of `model`.
    mean_size : float
        Nodes, averaged over the population.
    build : callable
        Makes `model`. It is called only if the model is wanted.
    state : object, default=None
        The population, in the search's own form. A warm start gets it back.
    notes : mapping of str to float, optional
        Further columns of `history_`.

    Examples
    --------
    >>> import gpcore
    >>> X, y = gpcore.datasets.load("slump")
    >>> [generation.number for generation in gpcore.StandardGP(generations=2).evolve(X, y)]
    [0, 1, 2]
    """

    number: int
    train_rmse: float
    mean_size: float
    build: Callable[[], Model]
    state: Any = None
    notes: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def model(self) -> Model:
        """The model that the search would return if it stopped here."""
        return self.build()


hide_annotations(Generation)


def generation_numbers(resume: Checkpoint | None, last: int) -> range:
    """The generations to yield. A resumed search starts by scoring its checkpoint again."""
    first = resume.number if resume else 0
    return range(first, max(first, last) + 1)


_ADVICE = "Keep the earlier value, or fit again without warm_start."


@stored("pause")
class Pause(NamedTuple):
    """Where the last fit ended."""

    checkpoint: Checkpoint
    rng: Rng
    records: list[dict[str, float]]  # the rows of `history_`
    settings: Mapping[str, Any] | None = None  # those of `limits_in`
    best: Model | None = None  # of a search that may have lost it from its population


def limits_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that say which trees are allowed, of any method that has them."""
    limits = {name: settings[name] for name in ("operators", "max_depth") if name in settings}
    return {name: list(v) if isinstance(v, list | tuple) else v for name, v in limits.items()}


def refuse_forbidden_trees(paused: Pause, settings: Mapping[str, Any]) -> None:
    """A search keeps the trees that it inherits, so they must obey the new settings too."""
    before, now = paused.settings or {}, limits_in(settings)
    if before == now:
        return
    forests = list(_forests_in([paused.checkpoint.state, paused.best]))
    withdrawn = _codes(before.get("operators")) - _codes(now.get("operators"))
    for code in sorted(withdrawn):
        if any(code in forest.codes for forest in forests):
            raise InputError(
                f"A warm start cannot withdraw {OPERATORS[code].name!r} from operators, since the "
                f"last fit's trees use it. {_ADVICE}"
            )
    if (limit := now.get("max_depth")) is not None and limit != before.get("max_depth"):
        deepest = max((tree_depth(tree) for f in forests for tree in f.trees()), default=0)
        if limit < min(deepest, before.get("max_depth") or deepest):
            raise InputError(
                f"A warm start cannot lower max_depth to {limit}, since the last fit has trees of "
                f"depth {deepest}. {_ADVICE}"
            )


def _codes(operators: Any) -> set[int]:
    """The codes of an `operators` setting. In a method of one's own it may hold anything."""
    try:
        return set(operator_codes(operators))
    except (InputError, TypeError):
        return set()


def _forests_in(state: Any) -> Iterator[Forest]:
    if isinstance(state, Forest):
        yield state
    elif isinstance(state, Model):
        yield state.forest
    elif isinstance(state, tuple | list | dict):
        for part in state.values() if isinstance(state, dict) else state:
            yield from _forests_in(part)
