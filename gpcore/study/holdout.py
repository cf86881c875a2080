"""One run of a regression method: fit on part of a table, within a budget, and score the rest."""

import inspect
import json
import math
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn.base import clone

from gpcore.engine.evaluator import evaluate
from gpcore.engine.reductions import rmse
from gpcore.errors import InputError, RunError, unknown
from gpcore.model.model import Model, load, parse
from gpcore.model.schema import Schema
from gpcore.search import splits
from gpcore.search.estimator import Estimator
from gpcore.search.evolver import Evolver
from gpcore.study.adapters import ENDLESS, Adapter, Stopwatch, adapter_for
from gpcore.study.task import Data, Result, Task, perform

_LONGEST_FORMULA = 200  # nodes; a longer one is not stored as text
_QUICK = 1.0  # CPU seconds within which a model is fitted again, and not stored
_warm_methods: set[Any] = set()  # those whose kernels this process has loaded


@dataclass(frozen=True)
class Budget:
    """An equal allowance for every search, in place of its own length. The first limit ends it."""

    evaluations: int | None = None
    seconds: float | None = None

    def reaches(self, estimator: Any) -> bool:
        is_search = isinstance(estimator, Evolver) or adapter_for(estimator).is_search
        return is_search and bool(self.evaluations or self.seconds)

    def applied(self, label: str, estimator: Any) -> Any:
        """A copy of a search that would go on for as long as the budget lasts."""
        if not self.reaches(estimator):
            return estimator
        settings = estimator.get_params(deep=False)
        population = settings.get("population_size")
        if self.evaluations and population and self.evaluations < population:
            raise InputError(
                f"max_evaluations ({self.evaluations}) is less than one population of {label} "
                f"({population})."
            )
        if not isinstance(estimator, Evolver):
            return clone(estimator).set_params(**adapter_for(estimator).limits(self.evaluations))
        # A user's search may count evaluations in its notes, which only a run can show.
        if self.evaluations and not population and hasattr(estimator.search, "is_built_in"):
            raise _uncounted(label)
        limits = {
            "generations": ENDLESS,
            "n_members": ENDLESS,
            "evaluations": self.evaluations or 10**10,
        }
        if self.evaluations and population:
            limits["generations"] = self.evaluations // population - 1
        return clone(estimator).set_params(**{k: v for k, v in limits.items() if k in settings})

    def is_spent(self, seconds: float, evaluations: Sequence[float]) -> bool:
        """Whether to stop: the time is up, or another such generation would cost too much."""
        if self.seconds and seconds >= self.seconds:
            return True
        if not self.evaluations:
            return False
        before, now = [0, *evaluations[-2:]][-2:]
        return now + (now - before) > self.evaluations

    def shortfalls(self, methods: Mapping[str, Any]) -> list[str]:
        """A sentence for each method that the budget cannot hold."""
        return [
            f"The budget does not reach {label}, which cannot be stopped early."
            for label, estimator in methods.items()
            if (self.evaluations or self.seconds) and not self.reaches(estimator)
        ]


def _uncounted(label: str) -> InputError:
    return InputError(
        f"max_evaluations cannot hold {label}, which has neither a population_size nor a note "
        "called `evaluations`. Give max_seconds instead."
    )


def split_rows(
    data: Data,
    seed: int,
    test_size: float,
    group_by: str | None = None,
    order_by: str | None = None,
) -> splits.Split:
    """Every method meets the same split for a seed."""
    n_rows = len(data.y)
    n_test = math.ceil(test_size * n_rows)
    if group_by is not None and order_by is not None:
        raise InputError("Give group_by or order_by, not both.")
    if n_rows - n_test < 2:
        raise InputError(f"test_size {test_size} leaves under two training rows.")
    for column in (group_by, order_by):
        if column is not None and column not in data.X.columns:
            raise unknown("column", column, map(str, data.X.columns))
    if group_by is not None:
        return splits.by_group(data.X[group_by], n_test, seed)
    if order_by is not None:
        return splits.by_order(data.X[order_by], n_test)
    return splits.at_random(n_rows, n_test, seed)


def split(data: Data, seed: int, test_size: float) -> list[Any]:
    """X for training and for testing, and then y, in a random split."""
    return _parts(data.X, data.y, split_rows(data, seed, test_size))


def _parts(X: Any, y: Any, rows: splits.Split) -> list[Any]:
    return [X.iloc[rows.train], X.iloc[rows.test], y.iloc[rows.train], y.iloc[rows.test]]


def seeded_copy(estimator: Any, seed: int) -> Any:
    seeds = [name for name in estimator.get_params() if name.split("__")[-1] == "random_state"]
    return clone(estimator).set_params(**dict.fromkeys(seeds, seed))


def holdout_run(
    estimator: Any,
    data: Data,
    seed: int,
    test_size: float,
    examine: Callable[[Any, list[Any]], Result] | None = None,
    group_by: str | None = None,
    order_by: str | None = None,
    budget: Budget | None = None,
) -> Result:
    """Any regressor's errors and CPU time, with its formula and curves if it has them.

    `examine` adds what it finds, given the fitted estimator and the split.
    """
    run = Run(estimator, data, seed, test_size, group_by, order_by)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = run.fit(budget or Budget()) | run.scores()
        # Storing every quick run's model would slow a study and double its store.
        repeats_quickly = isinstance(estimator, Evolver) and result["seconds"] < _QUICK
        if run.model and not repeats_quickly:
            result["model_file"] = _as_text(run.model)
        result |= examine(run.estimator, run.parts) if examine else {}
    return result | {"warnings": sorted({str(warning.message) for warning in caught})}


@dataclass(frozen=True)
class EncodingPredictor:
    """Another library's fitted regressor, predicting from a table with text, dates or gaps."""

    estimator: Any
    schema: Schema

    def predict(self, X: Any) -> Any:
        return np.ravel(self.estimator.predict(_numbers(self.schema, X)))


class Run:
    """A seeded copy of a method, and its split of the table."""

    def __init__(
        self,
        estimator: Any,
        data: Data,
        seed: int,
        test_size: float,
        group_by: str | None = None,
        order_by: str | None = None,
    ) -> None:
        rows = split_rows(data, seed, test_size, group_by, order_by)
        # No test row's group is seen in training, so its name could only be memorised.
        X = data.X if group_by is None else data.X.drop(columns=group_by)
        self.parts = _parts(X, data.y, rows)
        self.estimator = seeded_copy(estimator, seed)
        self.predictor = self.estimator  # what takes the table's rows as they are
        self.model: Model | None = None
        self._groups = {}
        fit = estimator.evolve if isinstance(estimator, Evolver) else estimator.fit
        if rows.groups is not None and "groups" in inspect.signature(fit).parameters:
            self._groups = {"groups": rows.groups[rows.train]}
        elif folds := rows.folds(self.estimator, rows.train):
            self.estimator.set_params(**folds)

    def fit(self, budget: Budget, n_steps: int | None = None) -> Result:
        """Fit until the search or the budget ends, or else for so many generations."""
        if isinstance(self.estimator, Evolver):
            return self._evolve(budget, n_steps)
        # joblib is made to use threads, since the CPU time of its processes cannot be read.
        with parallel_config(backend="threading"):
            if not isinstance(self.estimator, Estimator):
                return self._fit_on_arrays(adapter_for(self.estimator), budget, n_steps)
            X, _, y, _ = self.parts
            with (watch := Stopwatch()).running():  # one of ours with no search, such as `Formula`
                self.estimator.fit(X, y, **self._groups)
        self.model = self.estimator.model_
        return {"seconds": watch.seconds, **_size_and_formula(self.estimator.model_)}

    def scores(self) -> Result:
        X_train, X_test, y_train, y_test = self.parts
        found = {}
        for part, X, y in (("train", X_train, y_train), ("test", X_test, y_test)):
            predicted, target = self.predictor.predict(X), y.to_numpy(float)
            found[f"{part}_rmse"] = rmse(predicted, target)
            with np.errstate(all="ignore"):
                mae = np.abs(predicted - target).mean()
            found[f"{part}_mae"] = float(mae) if np.isfinite(mae) else np.inf
            found[f"{part}_deviation"] = rmse(target.mean(), target)  # R² follows from it
        return found

    def _evolve(self, budget: Budget, n_steps: int | None) -> Result:
        """Score each generation's model from outside: the search never sees the test rows."""
        X_train, X_test, y_train, y_test = self.parts
        estimator, watch = self.estimator, Stopwatch()
        population = getattr(estimator, "population_size", None)
        self._warm_up()
        curves: dict[str, list[Any]] = defaultdict(list)
        target, schema, scored = y_test.to_numpy(), None, None
        with watch.running(), closing(estimator.evolve(X_train, y_train, **self._groups)) as steps:
            for generation in islice(steps, n_steps):
                with watch.paused():
                    model = generation.model
                    if model.schema is not schema and model.schema != schema:
                        schema, columns, scored = model.schema, model.schema.encode(X_test), None
                    formula = [part.tobytes() for part in (*model.forest, model.weights)]
                    formula += [model.intercept, model.bounds]
                    if formula != scored:  # the best model often stays for many generations
                        scored, size = formula, model.size
                        error = rmse(evaluate(model.tree, columns)[0], target)
                    curves["test_rmse"].append(error)
                    curves["size"].append(size)
                    curves["seconds"].append(round(watch.seconds, 6))
                    # The method's own count, or else one per individual and generation.
                    by_default = population and population * (generation.number + 1)
                    if (spent := generation.notes.get("evaluations", by_default)) is not None:
                        curves["evaluations"].append(spent)
                    elif budget.evaluations:
                        raise _uncounted(type(estimator).__name__)
                    if budget.is_spent(watch.seconds, curves.get("evaluations", ())):
                        break
        self.model = estimator.model_
        curves = estimator.history_.to_dict("list") | curves
        return {"seconds": watch.seconds, **_size_and_formula(estimator.model_), "curves": curves}

    def _warm_up(self) -> None:
        """Run two generations off the clock, or a process's first run pays for loading kernels."""
        settings = self.estimator.get_params(deep=False)
        choices = tuple(value for value in settings.values() if isinstance(value, str | bool))
        if (kind := (type(self.estimator).__qualname__, choices)) not in _warm_methods:
            X, _, y, _ = self.parts
            steps = clone(self.estimator).evolve(X, y, **self._groups)
            with closing(steps):
                list(islice(steps, 2))
            _warm_methods.add(kind)

    def _fit_on_arrays(self, adapter: Adapter, budget: Budget, n_steps: int | None) -> Result:
        X_train, X_test, y_train, y_test = self.parts
        schema, watch = Schema.learn(X_train), Stopwatch()
        names = [f"x{j}" for j in range(len(schema.variables))]
        train, test = _numbers(schema, X_train), _numbers(schema, X_test)
        # A library may refuse a read-only array, or write to the one that it is given.
        arrays = np.array(train), y_train.to_numpy(float, copy=True)
        timed = adapter.timed_settings(*arrays, budget.seconds) if budget.seconds else {}
        self.estimator.set_params(**timed)
        curves: dict[str, list[Any]] = defaultdict(list)
        with watch.running(), closing(adapter.fit(*arrays, **self._groups)) as steps:
            for notes in islice(steps, n_steps):
                if not adapter.is_stepwise:
                    continue
                with watch.paused():
                    expression = adapter.expression(names)
                    step = notes | {
                        "train_rmse": rmse(self.estimator.predict(train), y_train),
                        "test_rmse": rmse(self.estimator.predict(test), y_test),
                        "size": expression and expression.size,
                        "seconds": round(watch.seconds, 6),
                    }
                    for name, value in step.items():
                        curves[name].append(value)
                    if budget.is_spent(watch.seconds, curves["evaluations"]):
                        break
        self.predictor = EncodingPredictor(self.estimator, schema)
        result = {**notes, "seconds": watch.seconds, **self._formula(adapter, schema, names)}
        result |= {"timed_settings": timed} if timed else {}
        return result | ({"curves": dict(curves)} if curves else {})

    def _formula(self, adapter: Adapter, schema: Schema, names: list[str]) -> Result:
        """The library's formula. It is also the run's `Model`, if it predicts what that does."""
        if (expression := adapter.expression(names)) is None:
            return {"size": None}
        try:
            model = replace(parse(expression.text, names), schema=schema)
        except InputError:  # it has an operator that we lack
            text = (adapter.expression(schema.names) or expression).text
        else:
            text = str(model)
            # Libraries round, and protect a division, each in their own way.
            X_train, X_test, y_train, _ = self.parts
            tolerance = 1e-4 * rmse(0.0, y_train)
            if all(
                rmse(model.predict(X), self.predictor.predict(X)) <= tolerance
                for X in (X_train, X_test)
            ):
                self.model = model
        is_short = expression.size <= _LONGEST_FORMULA
        return {"size": expression.size, "formula": text if is_short else None}


def _numbers(schema: Schema, X: Any) -> Any:
    """A new array, with a row per row of the table and a column per variable."""
    return np.array(schema.encode(X).T)


def _size_and_formula(model: Model) -> Result:
    formula = str(model) if model.size <= _LONGEST_FORMULA else None
    return {"size": model.size, "terms": len(model.weights), "formula": formula}


def _as_text(model: Model) -> str | None:
    """Its model file, unless it can have none, as when a weight has overflowed."""
    with tempfile.TemporaryDirectory() as folder, suppress(InputError):
        model.save(path := Path(folder, "model.json"))
        return json.dumps(json.loads(path.read_bytes()), separators=(",", ":"))
    return None


def stored_model(result: Result) -> Model | None:
    if not result.get("model_file"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.json")).write_text(result["model_file"], encoding="utf-8")
        return load(path)


def repeated(task: Task, result: Result) -> Run:
    """The run again, for as many generations as it had. It must give the stored errors."""
    given = task.arguments
    estimator = clone(given["estimator"]).set_params(**result.get("timed_settings", {}))
    if isinstance(estimator, Evolver):
        estimator.set_params(time_limit=None)
    rule = given["test_size"], given.get("group_by"), given.get("order_by")
    run = Run(estimator, given["data"], given["seed"], *rule)
    n_steps = len(result["curves"]["test_rmse"]) if "curves" in result else None
    with warnings.catch_warnings(action="ignore"):  # they are stored with the run
        perform(run.fit, {"budget": Budget(), "n_steps": n_steps})
        scores = run.scores()
    for name in ("train_rmse", "test_rmse"):
        if not math.isclose(scores[name], result[name], rel_tol=1e-6):
            raise RunError(
                f"{result['method']} did not repeat its run with seed {result['seed']}: its {name} "
                f"is now {scores[name]:g}, and was {result[name]:g}. It may depend on the clock, "
                "or draw random numbers that its random_state does not fix."
            )
    return run
