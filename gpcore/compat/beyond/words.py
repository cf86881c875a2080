"""The tables and figures on word similarity. Each is saved, and returned for display."""

import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd

from gpcore.datasets import load
from gpcore.energy.costs import model_energy
from gpcore.engine.correlation import correlation
from gpcore.errors import InputError
from gpcore.model.model import Model, parse
from gpcore.studies.beyond.word_costs import embedding_cost, formula_cost
from gpcore.studies.beyond.word_designs import BENCHMARKS, INPUTS, Words
from gpcore.studies.similarity.paper import label
from gpcore.study.lifeline import follow_parent
from gpcore.study.plots import PALETTE, legend_below, panels
from gpcore.study.report import say
from gpcore.words.benchmarks import without_mc30
from gpcore.words.measures import EMBEDDING, NAMES
from gpcore.words.scoring import shipped_model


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


def smallest(words: Words, inputs: str) -> Model:
    """The smallest of the seeds' models for these inputs."""
    runs = words.finals[words.finals["inputs"] == inputs]
    return parse(runs.loc[runs["size"].idxmin(), "formula"])


def costs(words: Words) -> pd.DataFrame:
    """What a pair costs in a new process. A method whose data are not at hand is left out."""
    methods = {"shipped formula": str(shipped_model())}
    methods |= {f"smallest, {inputs}": str(smallest(words, inputs)) for inputs in list(INPUTS)[1:]}
    calls = {name: partial(formula_cost, text) for name, text in methods.items()}
    calls["embedding, a pair at a time"] = partial(embedding_cost, batched=False)
    calls["embedding, all in one batch"] = partial(embedding_cost, batched=True)
    rows = []
    for name, call in calls.items():
        fresh = ProcessPoolExecutor(1, get_context("spawn"), follow_parent, (os.getpid(),))
        with fresh, suppress(InputError):
            rows.append({"method": name, **fresh.submit(call).result()})
    return pd.DataFrame(rows)


def cost_table(words: Words, table: pd.DataFrame) -> Any:
    if table.empty:
        return say("*Left out: it needs the `embedding` extra.*")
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
