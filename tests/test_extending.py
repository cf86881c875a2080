"""The recipes of docs/extending.md, followed to the letter in a copy of the package."""

import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import gpcore
from gpcore.files import PACKAGE, bundled

MANUAL = bundled("docs", "extending.md").read_text(encoding="utf-8")
OPERATOR, MUTATION, MUTATION_ROW = re.findall(r"```py\n(.*?)```", MANUAL, re.S)

USE_BOTH = """
import pickle, sys
import numpy as np, sympy
import gpcore
from gpcore.energy import model_energy
from gpcore.engine import operators as op
from gpcore.engine.rng import seeded
from gpcore.discover.multialign.approximate import mutations

X, y = gpcore.datasets.load("slump")
earlier = pickle.load(open("earlier.pickle", "rb"))
again = gpcore.StandardGP(**earlier.get_params()).fit(X, y)
assert str(again.model_) == str(earlier.model_) == str(gpcore.load("earlier.json")) == sys.argv[1]

x = np.linspace(1, 2, 20)[:, None]
found = gpcore.StandardGP(operators=["cube"], generations=2, random_state=0).fit(x, x[:, 0] ** 3)
found.model_.save("cube.json")
model = gpcore.load("cube.json")
assert str(model) == "cube(x0)" and model.to_latex() == r"\\left(x_{0}\\right)^{3}"
exec(model.to_python(), exported := {})
assert exported["predict"]([[2.0]]) == model.predict([[2.0]]) == 8
assert model.to_sympy().subs("x0", 2) == 8
assert model_energy(model) == model_energy(gpcore.parse("exp(x0)"))

parent = gpcore.parse("sin(x0) + sin(sin(x0))").tree
parts = mutations.parts_for([op.ADD, op.MUL, op.CODES["cube"]], x.T.copy())
trees = list(mutations.with_mutants(seeded(0), parts, parent, 1, 2000).trees())
assert trees.count([*parent.nodes(), *parent.nodes(), op.MUL]) > 15
assert any(op.CODES["cube"] in tree for tree in trees)
"""


@pytest.fixture
def copy(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__", "*.xz")
    return shutil.copytree(PACKAGE, tmp_path / "gpcore", ignore=ignored)


def insert(path, marker, text):
    source = path.read_text(encoding="utf-8")
    assert source.count(marker) == 1
    path.write_text(source.replace(marker, text + marker), encoding="utf-8")


def test_a_row_adds_an_operator_or_a_mutation_and_changes_nothing_else(copy, monkeypatch):
    earlier = gpcore.StandardGP(generations=10, random_state=0).fit(*gpcore.datasets.load("slump"))
    earlier.model_.save(copy.parent / "earlier.json")
    pd.to_pickle(earlier, copy.parent / "earlier.pickle")
    # At the top of the table, where a code that followed from the order would move every other.
    insert(copy / "engine" / "operators.py", '    Operator(\n        0, "add"', OPERATOR)
    insert(
        copy / "discover" / "multialign" / "approximate" / "mutations.py",
        "class Mutation(",
        MUTATION,
    )
    insert(
        copy / "discover" / "multialign" / "approximate" / "mutations.py",
        "    Mutation(crossover",
        MUTATION_ROW,
    )
    monkeypatch.setenv("GPCORE_CACHE", str(copy.parent / "cache"))
    subprocess.run(
        [sys.executable, "-c", USE_BOTH, str(earlier.model_)], cwd=copy.parent, check=True
    )
