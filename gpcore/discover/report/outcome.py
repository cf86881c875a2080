"""A fitted formula, the rows that it was fitted and tested on, and its scores as text."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpcore.discover.formula.estimator import Formula
from gpcore.discover.formula.findings import Findings
from gpcore.discover.report import scores
from gpcore.engine.compiled import Floats, Ints
from gpcore.model.classifier import ClassifierModel
from gpcore.model.model import Model
from gpcore.model.readable import Readable, describe, describe_classes
from gpcore.model.variable import written
from gpcore.search.splits import Split


@dataclass(frozen=True, eq=False)
class Fit:
    """An estimator, and the places of the rows that it was fitted to."""

    estimator: Any
    rows: Ints

    @property
    def has_own_layout(self) -> bool:
        """Whether the method has ordered and simplified its terms, so that they must stay so."""
        return isinstance(self.estimator, Findings) or hasattr(self.estimator, "classes_")

    @cached_property
    def model(self) -> Model | ClassifierModel:
        model = self.estimator.model_
        return model if self.has_own_layout or model.members else model.simplify()


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """`tested` never saw the held-out rows. `final` is the same fit, or one to all the rows."""

    X: pd.DataFrame
    y: pd.Series
    weights: Floats
    split: Split
    rule: str  # by which the rows were held out, in words
    tested: Fit
    final: Fit
    notes: list[str]  # on what was done to the data before the fit

    @property
    def has_classes(self) -> bool:
        return isinstance(self.final.model, ClassifierModel)

    @property
    def metric(self) -> str:
        return "log loss" if self.has_classes else "RMSE"

    @property
    def guess_name(self) -> str:
        return "class shares" if self.has_classes else "mean"

    @cached_property
    def classes(self) -> pd.Index:
        return pd.factorize(self.y, sort=True)[1]

    @cached_property
    def target(self) -> Any:
        """Each row's number, or the place of its class in `classes`."""
        return self.classes.get_indexer(self.y) if self.has_classes else self.y.to_numpy(float)

    def readable(self, model: Model | ClassifierModel) -> Readable:
        """A model of the final fit, with as many digits as its rows need."""
        X = self.X.iloc[self.final.rows]
        if isinstance(model, ClassifierModel):
            return describe_classes(model.classes, model.scores, X, reorder=False)
        return describe(model, X, reorder=not self.final.has_own_layout)

    @cached_property
    def fitted(self) -> Floats:
        """The final model's numbers, or probabilities, for the rows that it was fitted to."""
        with warnings.catch_warnings(action="ignore"):  # the fit has warned of these rows
            return self._predictions(self.final, self.final.rows)

    @cached_property
    def predicted(self) -> Floats:
        """The tested model's numbers, or probabilities, for the held-out rows."""
        if not len(self.split.test):
            return self.fitted[:0]
        return self._predictions(self.tested, self.split.test)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """On the held-out rows: a row for the formula, and one for each baseline."""
        X, train, test = self.X, self.split.train, self.split.test
        if not len(test):
            return pd.DataFrame()
        if isinstance(self.tested.estimator, Formula):  # its other columns may hold anything
            schema = self.tested.model.schema
            X = X.iloc[:, [name in schema.sources for name in schema.columns]]
        loss = "log" if self.has_classes else self._loss
        rivals = scores.baselines(X, self.target, self.weights, train, test, loss)
        predictions = {
            "formula": self.predicted,
            self.guess_name: self.guess(train, test),
            **rivals,
        }
        return pd.DataFrame({k: self.scores_of(v, test) for k, v in predictions.items()}).T

    @cached_property
    def verdict(self) -> str:
        """A sentence on whether the formula beats a guess that ignores the columns."""
        train, test, groups, is_ordered = self.split
        if not len(test):
            return "There are too few rows to hold any out, so the formula is untested."
        # Rows of one group, or of one tenth of the held-out period, are not independent evidence.
        clusters = np.arange(len(test)) if groups is None else groups[test]
        if is_ordered:
            clusters = clusters * 10 // len(test)
        guess = self.guess(train, test)
        return scores.verdict(
            self.predicted, guess, self.target[test], self.weights[test], clusters
        )

    @property
    def held_out_rows(self) -> str:
        count = len(self.split.test)
        return f"{count:,} held-out {'row' if count == 1 else 'rows'}, {self.rule}"

    @property
    def caveats(self) -> list[str]:
        lines = []
        if self.final is not self.tested:
            lines.append("This fit holds no row out, so the held-out error is a second fit's.")
        if stopped := getattr(self.final.estimator, "stopped_", None):
            cause = "it was interrupted" if stopped == "interrupt" else "its time ran out"
            lines.append(f"The search ended early, since {cause}.")
        return lines

    @cached_property
    def findings(self) -> list[str]:
        """What the method says of its own fit, and the held-out error without its outliers."""
        fit = self.final.estimator
        if self.has_classes or not isinstance(fit, Findings):
            return []
        lines, (train, test, *_) = fit.summary().splitlines(), self.split
        is_usual = ~self.y.index.isin([*fit.outliers_, *getattr(fit, "suspects_", ())])
        if is_usual[train].any() and 0 < is_usual[test].sum() < len(test):
            predicted = self.predicted[is_usual[test]]
            errors = self.errors(predicted, train[is_usual[train]], test[is_usual[test]])
            lines.append(f"Without outliers, held-out error: {errors}")
        return lines

    def errors(self, predicted: Floats, fitted: Ints, rows: Ints) -> str:
        """The error on these `rows`, beside that of a guess made from the `fitted` ones."""
        guessed = self.guess(fitted, rows)
        ours, theirs = (self.scores_of(p, rows)[self.metric] for p in (predicted, guessed))
        return f"{ours:.6g} (predicting the {self.guess_name}: {theirs:.6g}; {len(rows):,} rows)"

    def scores_of(self, predictions: Floats, rows: Ints) -> dict[str, float]:
        if self.has_classes:
            return scores.of_classes(predictions, self.target[rows], self.weights[rows])
        return scores.of_numbers(predictions, self.target[rows], self.weights[rows], self._loss)

    def guess(self, fitted: Ints, rows: Ints) -> Floats:
        """For each of `rows`, the mean or the class shares of the `fitted` rows."""
        target, weights = self.target[fitted], self.weights[fitted]
        if self.has_classes:
            shares = np.bincount(target, weights, len(self.classes)) / weights.sum()
            return np.tile(shares, (len(rows), 1))
        return np.full(len(rows), (target * (weights / weights.sum())).sum())

    def text(self, exact: bool) -> str:
        """With `exact`, the formula is whole and on one line. Otherwise it is laid out for reading.

        Scripts read the lines that start with a label, so those labels stay fixed.
        """
        final, (train, test, *_) = self.final, self.split
        lines = [
            f"Target: {written(str(self.y.name))}",
            f"Formula: {final.model}" if exact else f"Formula:\n\n{self.readable(final.model)}\n",
            f"Size: {final.model.size:,} nodes",
            f"Training {self.metric}: {self.errors(self.fitted, final.rows, final.rows)}",
        ]
        if len(test):
            lines.append(f"Held-out {self.metric}: {self.errors(self.predicted, train, test)}")
        lines += [self.verdict, *self.caveats, *self.findings]
        if len(test):
            lines += ["", f"Scores on {self.held_out_rows}:"]
            lines += scores.as_text(self.scores).to_string(col_space=10).splitlines()
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.text(exact=False)

    @property
    def _loss(self) -> str:
        return str(getattr(self.tested.estimator, "loss", "squared"))

    def _predictions(self, fit: Fit, rows: Ints) -> Floats:
        if not isinstance(fit.model, ClassifierModel):
            return fit.model.predict(self.X.iloc[rows])
        probabilities = np.zeros((len(rows), len(self.classes)))
        known = self.classes.get_indexer(fit.estimator.classes_)
        probabilities[:, known] = fit.model.predict_proba(self.X.iloc[rows])
        return probabilities
