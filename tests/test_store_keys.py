"""A stored run is reused if the code only reads differently, and never if it acts differently."""

import importlib
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
from IPython.core.compilerop import CachingCompiler

import gpcore
from gpcore.energy import load_costs
from gpcore.files import PACKAGE
from gpcore.study import code_digest
from gpcore.study.code_digest import as_json
from gpcore.study.holdout import holdout_run
from gpcore.study.registry import METHODS, estimator
from gpcore.study.task import Data, Task

PROGRAM = '''
import re
from dataclasses import dataclass
from functools import cache, cached_property, partial
from random import choice
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import normal
from scipy import stats
from scipy.stats import norm

from gpcore.engine.compiled import inlined

RATE = 0.5
TABLE = {"low": np.array([1.0, 2.0]), "steps": range(3), "frame": pd.DataFrame({"a": [11]})}
FIRST, SECOND = lambda: 21, lambda: 22
TABLE["held"] = [np.vectorize(lambda x: x + 31), FIRST, TABLE, {1: 41}.get, choice, normal]
TABLE["more"] = [norm, stats.t(61), re.compile("a+"), cache(lambda: 71)]
FIRST.weight = 51
choice([1, 2]), normal()  # which moves both generators on


class Pair(NamedTuple):
    left: float
    right: float


@dataclass
class Box:
    width: float = 2.0

    @cached_property
    def doubled(self):
        return 2 * self.width

    def halved(self):
        return self.width / 2

    @classmethod
    def unit(cls):
        return cls(width=81)

    def __len__(self):
        return 4


@inlined
def compiled(number):
    return number + 7


def gap(minuend, subtrahend=3.0):
    if minuend < 0:
        raise ValueError(f"{minuend} is negative")
    return minuend - subtrahend


def run(seed):
    """Use all of the above."""
    from gpcore.engine.rng import uniform

    alpha, omega = Pair(seed, RATE), Box()
    total = [alpha.left + omega.doubled * item for item in TABLE["low"]]
    try:
        total.append(partial(gap, subtrahend=omega.halved())(minuend=alpha.right))
    except KeyError:
        total.append(len(omega))
    return {"value": np.mean(total), "helpers": [compiled, uniform, np.random.rand]}
'''
NEUTRAL = {
    "comment": [("RATE = 0.5", "# Why.\nRATE = 0.5  # so"), ("Use all of the above", "Run")],
    "annotation": [("def gap(minuend,", "def gap(minuend: float,")],
    "unused function": [("RATE = 0.5", "RATE = 0.5\ndef unused(): pass")],
}
CHANGING = {
    "constant": [("RATE = 0.5", "RATE = 0.6")],
    "cell of an array": [("1.0, 2.0", "1.0, 2.5")],
    "cell of a table": [("[11]", "[12]")],
    "function that a library's object holds": [("x + 31", "x + 32")],
    "another lambda of the same line": [("FIRST, TABLE", "SECOND, TABLE")],
    "object of a bound method": [("1: 41", "1: 42")],
    "attribute of a function": [("= 51", "= 52")],
    "frozen distribution": [("t(61)", "t(62)")],
    "pattern": [("a+", "a*")],
    "cached function": [(": 71", ": 72")],
    "class method": [("=81", "=82")],
    "keyword": [("(minuend=alpha", "(subtrahend=alpha")],
    "range": [("range(3)", "range(4)")],
    "default argument": [("subtrahend=3.0", "subtrahend=4.0")],
    "default field": [("float = 2.0", "float = 3.0")],
    "operator": [("minuend - subtrahend", "minuend + subtrahend")],
    "operands": [("minuend - subtrahend", "subtrahend - minuend")],
    "parameters swapped": [
        ("minuend, subtrahend=3", "subtrahend, minuend=3"),
        ("if minuend", "if subtrahend"),
        ("{minuend}", "{subtrahend}"),
        ("minuend - subtrahend", "subtrahend - minuend"),
    ],
    "fields swapped": [("left: float\n    right", "right: float\n    left")],
    "another field": [("alpha.right", "alpha.left")],
    "property": [("2 * self.width", "3 * self.width")],
    "method": [("self.width / 2", "self.width / 3")],
    "special method": [("return 4", "return 5")],
    "library call": [("np.mean", "np.median")],
    "compiled library call": [("np.random.rand", "np.random.randn")],
    "kernel": [("number + 7", "number + 8")],
    "late import": [("import uniform", "import normal as uniform")],
    "exception caught": [("except KeyError", "except ValueError")],
    "result's key": [('"value"', '"result"')],
}
_numbers = count()


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Imports source text as a module with a name of its own."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(source):
        (tmp_path / f"{(name := f'program{next(_numbers)}')}.py").write_text(source)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    return load


def edited(text, edits):
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.mark.parametrize("edit", NEUTRAL | CHANGING)
def test_the_digest_follows_what_code_does(edit, imported):
    before = as_json(imported(PROGRAM).run)
    after = as_json(imported(edited(PROGRAM, (NEUTRAL | CHANGING)[edit])).run)
    assert (before == after) == (edit in NEUTRAL)


def key_of(method):
    return Task(holdout_run, {"estimator": method}).key


def test_a_key_is_the_same_in_every_process(imported, tmp_path):
    module = imported(PROGRAM)
    script = f"from gpcore.study.task import Task; import {module.__name__} as m"
    script += "; print(Task(m.run, {'names': {'a', 'b', 'c', 'd'}}).key)"
    path = {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(PACKAGE.parent)])}
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | path)
    assert printed.decode().strip() == Task(module.run, {"names": set("abcd")}).key


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """The store reads gpcore's source from a copy. This edits a file there, at a given time."""
    ignored = shutil.ignore_patterns("__pycache__", "*.gz", "*.xz")
    copy, syntax = (
        shutil.copytree(PACKAGE, tmp_path / "gpcore", ignore=ignored),
        code_digest._syntax,
    )

    def from_copy(file, _):
        file = copy / file.relative_to(PACKAGE)
        return syntax(file, file.stat().st_mtime)

    def change(name, old, new, at=None):
        (copy / name).write_text(edited((copy / name).read_text("utf-8"), [(old, new)]), "utf-8")
        os.utime(copy / name, (0, at or next(_numbers)))

    monkeypatch.setattr(code_digest, "_syntax", from_copy)
    return change


def test_an_edit_inside_gpcore_reruns_the_methods_that_it_reaches(edit):
    names = ["stgp", "gsgp", "multi_align", "pareto"]

    def rerun_by(*change, **options):
        before = {name: key_of(estimator(name)) for name in names}
        edit(*change, **options)
        return [name for name in names if key_of(estimator(name)) != before[name]]

    statement = "\nfrom ", "\npass\nfrom "
    assert rerun_by("methods/gsgp.py", "\nfrom ", "\n# A remark.\nfrom ") == []
    assert rerun_by("methods/gsgp.py", "Parameters\n", "Settings\n") == []  # in a docstring
    assert rerun_by("methods/gsgp.py", *statement) == ["gsgp"]
    assert rerun_by("discover/multialign/estimator.py", *statement) == ["multi_align"]
    edit("energy/costs.json", "{", "{ ")  # which is read along with the module that names it
    assert "pareto" in rerun_by("energy/costs.py", "\nfrom ", "\n\nfrom ")
    assert rerun_by("engine/forest.py", *statement) == names
    # What a process has loaded is unknown if the file was edited while it ran.
    assert rerun_by("methods/gsgp.py", "remark", "note", at=time.time()) == ["gsgp"]


PART_OF_ANOTHER = {"stgp_scaled", "lexicase", "nested_align"}  # which calls all that they do


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in METHODS if name not in PART_OF_ANOTHER])
def test_every_file_that_a_run_uses_is_in_its_key(name, monkeypatch):
    """An import inside one of gpcore's functions is not followed, so no run may rely on one."""
    method, hashed, called = estimator(name), set(), set()
    small = {"generations": 2, "switch_at": 1, "n_members": 10, "evaluations": 60}
    small |= {"population_size": 20} | ({"generations": 1} if name == "multi_align" else {})
    method.set_params(**{k: v for k, v in small.items() if method.get_params().get(k) is not None})
    X, y = gpcore.datasets.load("slump")
    data = Data("slump", X.iloc[:41, :2].assign(kind=["a", "b"] * 20 + [None]), y[:41])
    syntax = code_digest._syntax
    monkeypatch.setattr(code_digest, "_syntax", lambda f, t: hashed.add(f) or syntax(f, t))
    before = key_of(method)
    holdout_run(method, data, 0, 0.3)  # compiling is no part of a run
    sys.setprofile(lambda frame, event, _: called.add(frame.f_code.co_filename))
    try:
        holdout_run(method, data, 0, 0.3)
    finally:
        sys.setprofile(None)
    assert key_of(method) == before
    ours = {Path(file) for file in called if file.startswith(str(PACKAGE))}
    assert len(ours) > 10 and ours <= hashed


@pytest.mark.parametrize("spelt", [str, lambda path: path])
def test_a_file_that_a_setting_names_counts_by_its_content(spelt, tmp_path):
    costs, first, second = load_costs(), tmp_path / "first.json", tmp_path / "second"
    costs.save(first)
    costs.save(second)
    before = key_of(gpcore.ParetoGP(costs=spelt(first)))
    assert key_of(gpcore.ParetoGP(costs=spelt(second))) == before
    replace(costs, joules=costs.joules | {"mul": 1e-6}).save(first)
    assert key_of(gpcore.ParetoGP(costs=spelt(first))) != before


def test_a_users_method_is_keyed_on_what_it_imports_and_opens(imported, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = """
import gpcore
class Mine(gpcore.StandardGP):
    def anything(self):
        from mine_settings import DEPTH
        return DEPTH, open("weights.txt")
"""
    files = {"mine_settings.py": "DEPTH = 3", "weights.txt": "1"}
    seen = []
    for change in (
        {},
        {"plots.py": "A = 1"},
        {"mine_settings.py": "DEPTH = 44"},
        {"weights.txt": ""},
    ):
        files |= change
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        monkeypatch.delitem(sys.modules, "mine_settings", raising=False)
        seen.append(key_of(imported(source).Mine()))
    assert seen[0] == seen[1] and len(set(seen)) == 3


def test_a_function_that_is_looked_up_by_its_name_counts(imported):
    source = "def a(): return 1\ndef run(name): return globals()[name]()"
    assert as_json(imported(source).run) != as_json(imported(source.replace("1", "2")).run)


def test_the_end_of_a_long_chain_of_calls_counts(imported):
    chain = "".join(f"def f{n}(): return f{n + 1}()\n" for n in range(500))
    first, second = (imported(f"{chain}def f500(): return {n}").f0 for n in (1, 2))
    assert as_json(first) != as_json(second)


def test_code_that_was_edited_after_its_import_is_not_stored_as_the_new_code(imported):
    old, new = (f"def run():\n    return {number}\n" for number in (1, 20))
    loaded = imported(old)
    Path(loaded.__file__).write_text(new)
    assert as_json(loaded.run) != as_json(imported(new).run)


def test_a_task_follows_what_a_notebook_changes_between_two_calls():
    compiler, namespace = CachingCompiler(), {"__name__": "__main__"}
    task, seen = None, []
    first = "RATE = 1\ndef helper(): return 2\ndef run(): return RATE * helper()"
    for cell in (first, "def helper():  # why\n    return 2", "RATE = 3", "def helper(): return 4"):
        exec(compile(cell, compiler.cache(cell, len(seen)), "exec"), namespace)
        task = task or Task(namespace["run"], {})
        seen.append(task.key)
    assert seen[0] == seen[1] and len(set(seen)) == 3
