"""Scoring new pairs of words with a formula over the measures."""

import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import pandas as pd

from gpcore.errors import DataWarning, InputError
from gpcore.model.model import Model, load
from gpcore.words.measures import FROM_COUNTS, NAMES, PAPER_MEASURES, lacks_counts, measures
from gpcore.words.wordnet import UnknownWord, is_one_word

FORMULA = Path(__file__).with_name("formula.json")
_EXAMPLES = 5  # of pairs, in a warning


@cache
def shipped_model() -> Model:
    """A small formula over the paper's four measures, from 0 (unlike) to 1 (synonyms)."""
    return load(FORMULA)


def similarity(pairs: Iterable[tuple[str, str]], model: Model | None = None) -> pd.DataFrame:
    """A row per pair: the words, their score, and the measures behind it.

    Pairs with an unknown word keep their rows, with no numbers, and one warning names them. Another
    lists the pairs whose `jcn` and `lin` say nothing, for lack of a count in the corpus.

    Parameters
    ----------
    pairs : iterable of (str, str)
        Nouns, or phrases that are nouns.
    model : Model, optional
        A formula over the measures. By default it is `shipped_model()`, and a word scores 1 with
        itself.

    Examples
    --------
    >>> from gpcore.words import similarity
    >>> similarity([("car", "Cars"), ("noon", "string")])["score"].round(2).tolist()
    [1.0, 0.33]
    """
    model = model or shipped_model()
    needed = [model.schema.names[j] for j in model.used]
    if foreign := [name for name in needed if name not in NAMES]:
        raise InputError(
            f"The model reads {', '.join(map(repr, foreign))}, but a model of word pairs may only "
            f"read {', '.join(NAMES)}."
        )
    names = list(dict.fromkeys([*PAPER_MEASURES, *needed]))
    words = pd.DataFrame(list(pairs), columns=["word1", "word2"])
    texts = list(words.astype(object).fillna("").map(str).itertuples(index=False, name=None))
    measured, unscored = {}, []
    for row, (first, second) in enumerate(texts):
        try:
            measured[row] = measures(first, second, names)
        except UnknownWord as error:
            unscored.append(f"Pair {row + 1} has no score: {error}")
    if unscored:
        warnings.warn(_about_unknown_words(unscored), DataWarning, stacklevel=2)
    if uncounted := [texts[row] for row in measured if lacks_counts(*texts[row])]:
        warnings.warn(_about_counts(uncounted, names), DataWarning, stacklevel=2)

    table = pd.DataFrame(list(measured.values()), list(measured), names, dtype=float)
    words["score"] = pd.Series(model.predict(table) if measured else [], table.index, float)
    if model is shipped_model():  # it reads `res`, which is low for a general word even with itself
        words.loc[[row for row in measured if is_one_word(*texts[row])], "score"] = 1.0
    return words.join(table)


def _about_unknown_words(notes: list[str]) -> str:
    if len(notes) <= _EXAMPLES:
        return "\n".join(notes)
    rest = f"Nor have {len(notes) - _EXAMPLES} more. Only nouns have a score, and sentences do not."
    return "\n".join([*notes[:_EXAMPLES], rest])


def _about_counts(pairs: list[tuple[str, ...]], names: list[str]) -> str:
    *others, last = (name for name in names if name in FROM_COUNTS)
    listed = "; ".join(" and ".join(pair) for pair in pairs[:_EXAMPLES])
    more = f"; and {len(pairs) - _EXAMPLES} more" if len(pairs) > _EXAMPLES else ""
    return (
        f"{', '.join(others)} and {last} say nothing about {listed}{more}. They need counts in "
        "the Brown corpus, which has none for one of the nearest senses."
    )
