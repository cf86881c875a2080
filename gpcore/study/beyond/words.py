"""Word similarity with more measures: choosing a design without MC30, and then scoring it there."""

from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from itertools import product
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from gpcore.datasets import load
from gpcore.energy.costs import model_energy
from gpcore.errors import InputError
from gpcore.estimators.pareto import ParetoGP
from gpcore.expression.model import Model
from gpcore.expression.parser import parse
from gpcore.study.base import Study
from gpcore.study.beyond.word_costs import embedding_cost, formula_cost
from gpcore.study.beyond.word_runs import final_run, validation_run
from gpcore.study.claims import Outcome
from gpcore.study.plots import PALETTE, legend_below, panels
from gpcore.study.report import say
from gpcore.study.similarity.paper import label
from gpcore.study.similarity.runs import correlation
from gpcore.study.task import Data, Task
from gpcore.words.benchmarks import pooled, without_mc30
from gpcore.words.measures import EMBEDDING, MEASURES, NAMES, PAPER_MEASURES
from gpcore.words.scoring import shipped_model
from gpcore.words.wordnet import is_installed

BENCHMARKS = ("rg65", "wordsim353_sim", "simlex")
JUDGES = BENCHMARKS[:2]  # like MC30, and unlike SimLex, they reach down to unrelated words
INPUTS = {
    "the paper's four": PAPER_MEASURES,
    "all of WordNet's": tuple(MEASURES),
    "with the embedding": NAMES,
}
TARGET = 0.87


class Words:
    """A design is a set of inputs, the benchmarks to train on, and a learner."""

    def __init__(self, study: Study[Any]) -> None:
        self.study, given = study, study.parameters
        budget = 3 * given.population_size * (given.generations + 1)
        self.learners = {
            "best single measure": ParetoGP(max_depth=0, max_constants=0, evaluations=500),
            "non-negative blend": LinearRegression(positive=True),
            "ParetoGP's knee": ParetoGP(population_size=100, evaluations=budget),
            "MultiAlign": given.estimator("multi_align"),
        }
        X, y = pooled(BENCHMARKS, all_measures=True)
        names = [name for name in BENCHMARKS for _ in without_mc30(name)[1]]
        self.data = {
            key: Data(f"word pairs, {key}", X[list(c)].assign(benchmark=names), y)
            for key, c in INPUTS.items()
        }

    def _arguments(self, inputs: str, learner: str, sources: int) -> dict[str, Any]:
        return {
            "learner": self.learners[learner],
            "data": self.data[inputs],
            "sources": BENCHMARKS[:sources],
        }

    def tasks(self) -> list[Task]:
        """The runs that choose a design."""
        designs = product(INPUTS, self.learners, range(1, len(BENCHMARKS) + 1))
        labels = [dict(zip(("inputs", "learner", "sources"), d, strict=True)) for d in designs]
        return [Task(validation_run, self._arguments(**design), design) for design in labels]

    @cached_property
    def designs(self) -> pd.DataFrame:
        """Each design's held-out correlations, and their mean (by Fisher's z) over the judges."""
        table = pd.DataFrame(self.study.results(self.tasks()))
        table["criterion"] = np.tanh(np.arctanh(table[list(JUDGES)]).mean(axis=1)).round(9)
        table["chosen"] = table.index.isin(table.groupby("inputs")["criterion"].idxmax())
        return table

    @cached_property
    def finals(self) -> pd.DataFrame:
        """The chosen design for each set of inputs, on MC30."""
        test = Data("mc30, all measures", *load("mc30", all_measures=True))
        chosen = self.designs.loc[self.designs["chosen"], ["inputs", "learner", "sources"]]
        tasks = [
            Task(
                final_run,
                self._arguments(**design) | {"test": test, "seed": seed},
                design | {"seed": seed},
            )
            for design in chosen.to_dict("records")
            for seed in range(self.study.parameters.runs)
        ]
        return pd.DataFrame(self.study.results(tasks))


def single_measures(words: Words) -> Any:
    parts = {name: without_mc30(name, all_measures=True) for name in BENCHMARKS}
    table = pd.DataFrame(
        {"measure": measure}
        | {label(name): correlation("pearson", X[measure], y) for name, (X, y) in parts.items()}
        for measure in NAMES
    )
    scores = table.drop(columns="measure")
    return words.study.report.table(
        "word_measures", table, dict.fromkeys(scores, "{:.3f}"), scores == scores.max()
    )


def designs(words: Words) -> Any:
    figure, all_axes = panels(len(INPUTS), 3, size=(3.3, 2.4))
    table, learners = words.designs, list(words.learners)
    for axes, inputs in zip(all_axes, INPUTS, strict=True):
        for count, rows in table[table["inputs"] == inputs].groupby("sources"):
            heights = np.arange(len(learners)) + 0.2 * (count - 2)
            axes.plot(
                rows["criterion"], heights, "o", color=PALETTE[count - 1], label=_trained_on(count)
            )
            chosen = rows["chosen"].to_numpy()
            axes.plot(
                rows["criterion"][chosen], heights[chosen], "ko", markersize=13, fillstyle="none"
            )
        axes.set_yticks(range(len(learners)), learners if axes is all_axes[0] else [])
        axes.set(
            title=inputs[0].upper() + inputs[1:],
            xlabel="Held-out Pearson",
            ylim=(len(learners) - 0.5, -0.5),
        )
        axes.set_xlim(table["criterion"].min() - 0.01, table["criterion"].max() + 0.01)
    legend_below(figure)
    figure.suptitle("Every design, judged without MC30. The chosen ones are ringed")
    return words.study.report.figure("word_designs", figure, table)


def _trained_on(sources: int) -> str:
    return " + ".join(("RG65", "WordSim", "SimLex")[:sources])


def on_mc30(words: Words) -> Any:
    table = (
        words.finals.groupby(["inputs", "learner", "sources"], sort=False)
        .agg(
            pearson=("pearson", "median"),
            lowest=("pearson", "min"),
            highest=("pearson", "max"),
            spearman=("spearman", "median"),
            size=("size", "median"),
        )
        .reset_index()
    )
    table["sources"] = table["sources"].map(_trained_on)
    X, y = load("mc30", all_measures=True)
    alone = {metric: correlation(metric, X[EMBEDDING], y) for metric in ("pearson", "spearman")}
    table = pd.concat(
        [table, pd.DataFrame([{"inputs": "the embedding alone", **alone}])], ignore_index=True
    )
    formats = dict.fromkeys(["pearson", "lowest", "highest", "spearman"], "{:.3f}")
    return words.study.report.table("word_scores", table, formats, numbers=words.finals)


def reaches_target(study: Any) -> Outcome:
    """A check for each set of inputs beyond the paper's."""
    medians = study.words.finals.groupby("inputs", sort=False)["pearson"].median()
    listed = "; ".join(f"{inputs} {median:.3f}" for inputs, median in medians.items())
    return (medians.iloc[1:] >= TARGET).tolist(), f"Median Pearson correlation on MC30: {listed}."


def smallest(words: Words, inputs: str) -> Model:
    """The smallest of the seeds' models for these inputs."""
    runs = words.finals[words.finals["inputs"] == inputs]
    return parse(runs.loc[runs["size"].idxmin(), "formula"])


def costs(words: Words) -> pd.DataFrame:
    """What a pair costs in a new process. A method whose data are not at hand is left out."""
    methods = {"shipped formula": str(shipped_model())}
    methods |= {f"smallest, {inputs}": str(smallest(words, inputs)) for inputs in list(INPUTS)[1:]}
    calls = {name: partial(formula_cost, text) for name, text in methods.items() if is_installed()}
    calls["embedding, a pair at a time"] = partial(embedding_cost, batched=False)
    calls["embedding, all in one batch"] = partial(embedding_cost, batched=True)
    rows = []
    for name, call in calls.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh, suppress(InputError):
            rows.append({"method": name, **fresh.submit(call).result()})
    return pd.DataFrame(rows)


def cost_table(words: Words, table: pd.DataFrame) -> Any:
    if table.empty:
        return say("*Left out: it needs WordNet, or the `embedding` extra.*")
    return words.study.report.table(
        "word_costs", table, dict.fromkeys(table.select_dtypes(float), "{:.3g}")
    )


def cost_in_words(table: pd.DataFrame) -> Any:
    joules, source = model_energy(shipped_model())
    text = f"The shipped formula alone costs {joules * 1e9:.1f} nJ a pair ({source})."
    whole = dict(zip(table.get("method", ()), table.get("mJ a pair", ()), strict=True))
    if ours := whole.get("shipped formula"):
        ratio = round(ours / 1e3 / joules, -3)
        text += f" With its look-ups it costs about **{ratio:,.0f} times** that."
        for name in [name for name in whole if name.startswith("embedding")]:
            text += f" The {name}, costs **{whole[name] / ours:.2g} times** that whole."
    return say(text)
