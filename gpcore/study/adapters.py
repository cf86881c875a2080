"""Other libraries' regressors, made to give what ours do: a formula, a size and a curve.

No library is imported here. An adapter only reads the estimator that it is given.
"""

import os
import sys
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import clone

from gpcore.model.model import Model

# Method names for parameter files, and the classes that they stand for.
LIBRARIES = {
    "pyoperon": "pyoperon.sklearn:SymbolicRegressor",
    "gplearn": "gplearn.genetic:SymbolicRegressor",
}
ENDLESS = 10**6  # generations, for a search that its budget is to end
_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}


class Stopwatch:
    """CPU seconds of every thread of this process, and of the child processes that it ends."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._started = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        self._started = _cpu_time()
        try:
            yield
        finally:
            self.seconds += _cpu_time() - self._started

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.seconds += _cpu_time() - self._started
        try:
            yield
        finally:
            self._started = _cpu_time()


def _cpu_time() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


class Infix(NamedTuple):
    """A formula as text, and its nodes: each operator, variable and constant counts as one."""

    text: str
    size: int = 1


class Adapter:
    """Any regressor. It has a formula if its `model_` is a gpcore `Model` of x0, x1 and so on."""

    is_search: ClassVar[bool] = False  # whether a budget can end it
    is_stepwise: ClassVar[bool] = False  # whether `fit` pauses after each generation

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def counterparts(self, setting: str, value: Any) -> dict[str, Any]:
        """The estimator's own settings that mean what one of ours does. There may be none."""
        return {setting: value} if setting in self.estimator.get_params() else {}

    def limits(self, evaluations: int | None) -> dict[str, Any]:
        """The settings under which a budget ends the search, and nothing else does."""
        return {}

    def timed_settings(self, X: Any, y: Any, seconds: float) -> dict[str, Any]:
        """For a search that cannot be paused, the settings at which it takes this CPU time."""
        return {}

    def fit(self, X: Any, y: Any, **groups: Any) -> Generator[dict[str, Any]]:
        """Fit, and at each point where the estimator can predict, yield what it has recorded."""
        self.estimator.fit(X, y, **groups)
        yield {}

    def expression(self, names: Sequence[str]) -> Infix | None:
        """The fitted formula, with these names for the columns."""
        model = getattr(self.estimator, "model_", None)
        return Infix(str(model), model.size) if isinstance(model, Model) else None


class Operon(Adapter):
    """pyoperon's `SymbolicRegressor`. It keeps no history, and a warm start changes its course."""

    is_search = True
    _SAME = (*_SYMBOLS, "exp", "abs", "sin", "cos", "square", "aq", "pow", "tanh", "atan")
    _RENAMED = (("min", "fmin"), ("max", "fmax"), ("log", "logabs"), ("sqrt", "sqrtabs"))

    def counterparts(self, setting: str, value: Any) -> dict[str, Any]:
        if setting != "operators":
            return super().counterparts(setting, value)
        names = _translated(value, {name: name for name in self._SAME} | dict(self._RENAMED))
        return {"allowed_symbols": ",".join([*names, "constant", "variable"])} if names else {}

    def limits(self, evaluations: int | None) -> dict[str, Any]:
        return {"generations": ENDLESS, "max_evaluations": evaluations or 10**12}

    def timed_settings(self, X: Any, y: Any, seconds: float) -> dict[str, Any]:
        """The evaluations that take this CPU time, found by ever longer trials of the same run.

        Its own time limit reads the wall clock, which would give it less on a busy machine.
        """
        least, most = self.estimator.population_size, self.estimator.max_evaluations
        counts, times, count = [0], [0.0], min(2 * least, most)
        while times[-1] < seconds:
            with (watch := Stopwatch()).running():
                trial = clone(self.estimator).set_params(max_evaluations=count).fit(X, y)
            if watch.seconds < seconds and (count == most or _evaluations_of(trial) < count):
                return {}  # something else ends it first
            counts.append(count)
            times.append(watch.seconds)
            # Aim just past the time, so that the last two trials lie close on either side of it.
            count = min(int(count * min(4, 1.1 * seconds / max(times[-1], 1e-9))) + 1, most)
        return {"max_evaluations": max(round(np.interp(seconds, times[-2:], counts[-2:])), least)}

    def fit(self, X: Any, y: Any, **groups: Any) -> Generator[dict[str, Any]]:
        self.estimator.fit(X, y)
        generation = self.estimator.stats_["generations"]
        yield {"generation": generation, "evaluations": _evaluations_of(self.estimator)}

    def expression(self, names: Sequence[str]) -> Infix:
        by_hash = dict(zip(self.estimator.variables_, names, strict=True))
        ours = {theirs: name for name, theirs in self._RENAMED}
        ours |= {symbol: name for name, symbol in _SYMBOLS.items()}
        stack: list[Infix] = []
        for node in self.estimator.model_.Nodes:  # in postfix, with the first operand last
            operands = [stack.pop() for _ in range(node.Arity)]
            if node.IsVariable:
                variable = Infix(by_hash[node.HashValue])
                weighted = _operation("mul", _constant(np.float32(node.Value)), variable)
                stack.append(variable if node.Value == 1 else weighted)
            elif node.IsConstant:
                stack.append(_constant(np.float32(node.Value)))
            elif node.Name == "powabs":
                stack.append(_operation("pow", _operation("abs", operands[0]), operands[1]))
            else:
                stack.append(_operation(ours.get(node.Name, node.Name), *operands))
        return stack.pop()


class Gplearn(Adapter):
    """gplearn's `SymbolicRegressor`. A generation at a time, its warm start makes the same run."""

    is_search = is_stepwise = True
    _SAME = (*_SYMBOLS, "sqrt", "log", "abs", "neg", "max", "min", "sin", "cos")

    def counterparts(self, setting: str, value: Any) -> dict[str, Any]:
        if setting == "generations":
            return {"generations": value + 1}  # it counts the initial population
        if setting != "operators":
            return super().counterparts(setting, value)
        names = _translated(value, {name: name for name in self._SAME})
        return {"function_set": tuple(names)} if names else {}

    def limits(self, evaluations: int | None) -> dict[str, Any]:
        return {"generations": ENDLESS}

    def fit(self, X: Any, y: Any, **groups: Any) -> Generator[dict[str, Any]]:
        search, given = self.estimator, self.estimator.get_params()
        metric = search.metric
        rising = getattr(metric, "greater_is_better", metric in ("pearson", "spearman"))
        try:
            for number in range(given["generations"]):
                search.set_params(generations=number + 1, warm_start=number > 0).fit(X, y)
                yield {
                    "generation": number,
                    "evaluations": (number + 1) * search.population_size,
                    "mean_size": search.run_details_["average_length"][-1],
                }
                best = search.run_details_["best_fitness"][-1]
                if best >= search.stopping_criteria if rising else best <= search.stopping_criteria:
                    return
        finally:
            search.set_params(warm_start=given["warm_start"])

    def expression(self, names: Sequence[str]) -> Infix:
        stack: list[Infix] = []
        for node in reversed(self.estimator._program.program):  # which is in prefix
            if isinstance(node, int | np.integer):
                stack.append(Infix(names[int(node)]))
            elif isinstance(node, float):
                stack.append(_constant(node))
            elif node.name == "inv":
                stack.append(_operation("div", _constant(1), stack.pop()))
            else:
                stack.append(_operation(node.name, *[stack.pop() for _ in range(node.arity)]))
        return stack.pop()


def adapter_for(estimator: Any) -> Adapter:
    for library, adapter in (("pyoperon", Operon), ("gplearn", Gplearn)):
        module, name = LIBRARIES[library].split(":")
        if module in sys.modules and isinstance(estimator, getattr(sys.modules[module], name)):
            return adapter(estimator)
    return Adapter(estimator)


def _evaluations_of(operon: Any) -> int:
    """The evaluations that pyoperon's own budget counts. It scores each final model once more."""
    counts = operon.stats_["residual_evaluations"] + operon.stats_["jacobian_evaluations"]
    return int(counts) - len(operon.pareto_front_)


def _translated(operators: Sequence[str], theirs: dict[str, str]) -> list[str]:
    """A library's names for all of our operators, or no names if it lacks one."""
    by_symbol = {symbol: name for name, symbol in _SYMBOLS.items()}
    names = [by_symbol.get(name, name) for name in operators]
    return [theirs[name] for name in names] if set(names) <= theirs.keys() else []


def _constant(value: Any) -> Infix:
    return Infix(f"({value!s})" if value < 0 else str(value))


def _operation(operator: str, *operands: Infix) -> Infix:
    texts, size = [operand.text for operand in operands], sum(part.size for part in operands)
    if operator in _SYMBOLS and len(operands) > 1:
        return Infix(f"({f' {_SYMBOLS[operator]} '.join(texts)})", size + len(operands) - 1)
    return Infix(f"{operator}({', '.join(texts)})", size + 1)
