"""Scoring new pairs of words with a formula over the measures."""

import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import pandas as pd

from gpcore.errors import DataWarning, InputError
from gpcore.model.model import Model
from gpcore.words.measures import NAMES, PAPER_MEASURES, measures
from gpcore.words.wordnet import UnknownWord

FORMULA = Path(__file__).with_name("formula.json")


@cache
def shipped_model() -> Model:
    """A small formula over the paper's four measures, from 0 (unlike) to 1 (synonyms)."""
    from gpcore.model.model import load

    return load(FORMULA)


def similarity(pairs: Iterable[tuple[str, str]], model: Model | None = None) -> pd.DataFrame:
    """A row per pair: the words, their score, and the measures behind it.

    A pair with an unknown word keeps its row, with no numbers, and gives a warning.
    """
    model = model or shipped_model()
    needed = [model.schema.names[j] for j in model.used]
    if foreign := [name for name in needed if name not in NAMES]:
        raise InputError(
            f"The model reads {', '.join(map(repr, foreign))}, but a model of word pairs may only "
            f"read {', '.join(NAMES)}."
        )
    names = list(dict.fromkeys([*PAPER_MEASURES, *needed]))
    words, rows = pd.DataFrame(list(pairs), columns=["word1", "word2"]), []
    for number, (first, second) in enumerate(words.itertuples(index=False), 1):
        try:
            rows.append(measures(_text(first), _text(second), names))
        except UnknownWord as error:
            warnings.warn(f"Pair {number} has no score: {error}", DataWarning, stacklevel=2)
            rows.append({})
    table = pd.DataFrame(rows, words.index, names, dtype=float)
    known = table.dropna()
    words["score"] = pd.Series(model.predict(known) if len(known) else [], known.index, float)
    return words.join(table)


def _text(cell: object) -> str:
    return "" if pd.isna(cell) else str(cell)
