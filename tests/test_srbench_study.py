"""The `srbench` study's problems, its judge of formulas, and its tables' download."""

import gzip

import numpy as np
import pandas as pd
import pytest

import gpcore
from gpcore.studies.srbench import pmlb
from gpcore.studies.srbench.feynman import LAWS, inputs, law_run
from gpcore.studies.srbench.random_laws import is_found, random_law
from gpcore.studies.srbench.small_tables import small_table
from gpcore.studies.srbench.study import SRBench
from gpcore.study.notebooks import run_tagged_cells

NAMES = ["228_elusage", "210_cloud"]


def test_the_judge_reads_laws_as_the_engine_does():
    judge = run_tagged_cells("srbench/01_laws.ipynb")
    assert [law.half for law in LAWS.values()] == ["other", "design"] * 58
    for name, law in list(LAWS.items())[::5]:
        rows = inputs(law.ranges, 500, np.random.default_rng(2021))
        expected = gpcore.parse(law.formula).predict(rows)
        found = judge.values(judge.symbolic(law.formula), name)
        np.testing.assert_allclose(found, expected, rtol=1e-7, err_msg=name)


@pytest.mark.parametrize(
    ("law", "formula", "solved"),
    [
        ("I.12.1", "3 * Nn * mu", True),
        ("I.12.1", "mu * Nn + 7", True),
        ("I.12.1", "3 * Nn * mu + 7", False),
        ("I.12.1", "mu * Nn + 0.0004 * mu", True),
        ("I.12.1", "mu * Nn + 0.002 * mu", False),
        ("I.12.1", "clip(mu * Nn, 0, 100)", False),
        ("I.12.1", "mu * sqrt(-(Nn^2))", False),
        ("III.4.32", "1 / (exp(h * omega / (6.284 * kb * T)) - 1)", True),
        ("III.4.32", "1 / (exp(0.16 * h * omega / (kb * T)) - 1)", False),
    ],
)
def test_a_law_is_solved_up_to_one_constant_and_three_decimals(law, formula, solved):
    run = {"law": law, "formula": formula, "r2": 0.9}
    assert run_tagged_cells("srbench/01_laws.ipynb").is_solved(run) == solved


def test_noise_is_a_share_of_the_targets_root_mean_square():
    # The mean of n noisy rows misses a constant target by noise / √n of it, on average.
    case = gpcore.Formula("a + 0 * x", drop_outliers=False), "50 + 0 * x", {"x": [0, 1]}, 0.1, 25
    errors = [law_run(*case, seed)["error"] for seed in range(40)]
    assert np.mean(np.square(errors)) ** 0.5 == pytest.approx(0.1 / 5, rel=0.3)


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A folder in the place of PMLB's server, with one table and one error page."""
    table = pd.DataFrame({"a": [1, 2, 3], "target": [2, 4, 6]}).to_csv(sep="\t", index=False)
    for name, content in zip(NAMES, [gzip.compress(table.encode()), b"<html>"], strict=True):
        (tmp_path / "source" / name).mkdir(parents=True)
        (tmp_path / "source" / name / f"{name}.tsv.gz").write_bytes(content)
    monkeypatch.setattr(pmlb, "SOURCE", (tmp_path / "source").as_uri())
    return tmp_path / "source"


def test_missing_tables_are_downloaded_if_allowed_and_only_good_ones_are_kept(source, tmp_path):
    folder = tmp_path / "cache"
    assert pmlb.available_tables(NAMES, folder, download=False) == []
    (table,) = pmlb.available_tables(NAMES, folder, download=True)
    assert (list(table.X), table.y.tolist()) == (["a"], [2, 4, 6])
    assert [path.name for path in folder.rglob("*.gz")] == ["228_elusage.tsv.gz"]
    with pytest.raises(gpcore.InputError, match=r"210_cloud.* is not a PMLB table"):
        pmlb.available_tables(NAMES, source, download=False)


def test_without_tables_the_other_runs_remain(tmp_path):
    study = SRBench({"pmlb_folder": str(tmp_path), "pmlb_download": False})
    assert study.black_box.empty
    laws = [task for task in study.tasks() if task.arguments.get("rows") == 10_000]
    assert len(laws) == 116 * 4


@pytest.mark.parametrize(
    ("formula", "found"),
    [
        ("1.21 * y * exp(-0.69 * x)", True),
        ("1.2 * y / exp(0.7 * x) + 0.001", True),
        ("1.2 * y / (1 + 0.3 * x^2)", False),
        ("clip(1.2 * y * exp(-0.7 * x), 0, 9)", False),
    ],
)
def test_a_random_law_is_found_if_a_refit_makes_it_exact(formula, found):
    assert is_found(formula, "1.2 * y * exp(-0.7 * x)", random_law(0)[2]) == found


def test_small_tables_have_the_stated_rows_noise_and_share_of_laws():
    tables = [small_table(seed) for seed in range(50)]
    assert {len(table.x) for table in tables} <= set(range(8, 31))
    assert sum(table.kind == "no law" for table in tables) == 10
    errors = np.concatenate([(t.y - t.curve(t.x)) / t.deviation(t.x) for t in tables])
    assert errors.std() == pytest.approx(1, rel=0.1)
