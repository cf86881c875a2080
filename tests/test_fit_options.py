"""The options of `gpcore fit`."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpcore
from gpcore.cli import main
from gpcore.commands import fit
from gpcore.search.evolver import Evolver

pytestmark = pytest.mark.filterwarnings(
    "ignore::gpcore.errors.DataWarning", "ignore::gpcore.errors.SearchWarning"
)
QUICK = "--method stgp --set generations 2 --set population-size 20"


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(1, 3, 60).round(2), "w": rng.integers(1, 4, 60)})
    table["site"], table["t"] = ["1", "2", "3", "4", "A5", "6"] * 10, rng.permutation(60) - 5
    table["size"] = np.where(table["x"] + rng.normal(0, 0.3, 60) > 2, "large", "small")
    table["note"] = ["oops", *rng.integers(0, 9, 59)]  # it cannot be read, but it can be ignored
    table["y"] = table["x"] ** 2 + rng.normal(0, 0.1, 60)
    table.to_csv("data.csv", index=False)

    def run(options):
        try:
            main(["fit", "data.csv", "--ignore", "Note", "--text", "site", *shlex.split(options)])
        except SystemExit as stop:
            return f"status {stop.code}: {capsys.readouterr().err}"
        return capsys.readouterr().out

    return run


@pytest.fixture
def handed(command, monkeypatch):
    """What the options come to, without the search."""

    def stop(*arguments, **named):
        raise StopIteration(*arguments, named)

    def run(options):
        with pytest.raises(StopIteration) as caught:
            command(options)
        return caught.value.args

    monkeypatch.setattr(fit, "assess", stop)
    return run


def test_settings_reach_the_search(handed):
    search, *_ = handed(
        "--max-size 30 --loss absolute --operators 'add, *,f(a, b) = max(a, b)' --seed 3 "
        "--set guesses 'a * max(x, b)' --set clip false --set time_limit 1e3 --set cv 3"
    )
    expected = {"max_size": 30, "loss": "absolute", "random_state": 3, "clip": False, "cv": 3}
    expected |= {"operators": ["add", "*", "f(a, b) = max(a, b)"], "guesses": ["a * max(x, b)"]}
    assert search.get_params().items() >= (expected | {"time_limit": 1000}).items()


def test_only_the_order_stays_a_feature(handed):
    _, X, _, named = handed("--weights W --group-by Site")
    assert list(X) == ["x", "t", "size"]
    assert (named["sample_weight"].name, named["groups"].nunique()) == ("w", 6)
    _, X, _, named = handed("--order-by t")
    assert named["order"].equals(X["t"])
    _, X, _, named = handed("--order-by t --ignore T")
    assert named["order"].name == "t" and "t" not in X


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--group-by site --order-by t", "not both"),
        ("--group-by sight", "Unknown column 'sight'"),
        ("--group-by size", "2 group"),
        ("--order-by site", "numbers or dates"),
        ("--order-by y --target y", "both the target and --order-by"),
        ("--weights w --group-by w", "both --weights and --group-by"),
        ("--weights size", r"column 'size', '\w+' is not a number"),
        ("--weights t", r"In row \d+.*not a weight"),
        ("--sigma w", "only with --formula"),
        ("--sigma t --formula a*x", r"In row \d+.*not a standard error"),
        ("--ignore y --target y", "cannot be ignored"),
        ("--ignore x --ignore t --ignore size --weights w --group-by site", "No column is left"),
        ("--max-size 2", "max_size cannot be 2"),
        ("--max-size 20 --set max_size 30", "given twice"),
        ("--max-size 20 --method stgp", "StandardGP takes no --max-size. It has max_depth"),
        ("--loss cubic", "loss cannot be 'cubic'"),
        ("--operators add,sine", "Did you mean 'sin'"),
        ("--operators ,", "operators cannot be"),
        ("--set generation 3", "Did you mean 'generations'"),
        ("--set generations many", "generations cannot be 'many'"),
        ("--set generations [", "cannot read"),
        ("--set random_state 1", "use --seed"),
        ("--formula a*x --loss absolute", "takes no --loss"),
        ("--target size --method stgp", "holds text"),
        ("--target size --formula a*x", "holds text"),
        ("--target size --loss absolute", "takes no --loss"),
        ("--target t --text t", "60 value"),
        ("--report data.csv", "would overwrite the table"),
        ("--report absent/report.html", "folder is missing"),
        ("--report a.html --out ./a.html", "same file"),
    ],
)
def test_a_bad_option_is_refused_before_the_search(options, message, command, monkeypatch):
    monkeypatch.setattr(Evolver, "evolve", lambda *_, **__: pytest.fail("it began to search"))
    assert re.match(f"status 2: .*{message}", command(options))


@pytest.mark.parametrize(("option", "other"), [("--out", "--report"), ("--report", "--out")])
def test_only_a_model_replaces_a_model_and_a_report_a_report(option, other, command, handed):
    Path("other.csv").write_text("a,y\n1,2\n")
    assert "would overwrite a file that is not" in command(f"{option} other.csv")
    gpcore.parse("x").save("out")
    Path("report").write_text("<!DOCTYPE html><title>A formula for y</title>")
    assert "would overwrite a file that is not" in command(f"{option} {other[2:]}")
    assert handed(f"{option} {option[2:]}")


def test_the_saved_model_is_fitted_to_all_rows_and_keeps_the_held_out_score(command):
    scored, refitted = command(f"{QUICK} --no-refit"), command(f"{QUICK} --out model.json")
    assert scored[scored.index("Scores on") :] == refitted[refitted.index("Scores on") :]
    assert re.search(r"Training RMSE: .*; 45 rows", scored)
    assert re.search(r"Training RMSE: .*; 60 rows", refitted)
    table = gpcore.read_table("data.csv", text=["note", "site"])
    search = gpcore.StandardGP(generations=2, population_size=20, random_state=0)
    expected = search.fit(table.drop(columns=["note", "y"]), table["y"]).model_.simplify()
    assert str(gpcore.load("model.json")) == str(expected)


def test_a_form_gets_known_errors_a_constant_per_level_and_the_files_layout(command, capsys):
    Path("lab.csv").write_text("lab,y,s,x\nEly,2,4,1\nELY,4,4,2\nRye,3,4,1\nRye,6,4,2\nEly,4,4,2\n")
    options = "--target y --formula a*x --sigma s --set by '{a: lab}' --out model.json"
    main(["fit", "lab.csv", *shlex.split(options)])
    assert "1.3" in capsys.readouterr().out  # Ely's standard error is 4 / sqrt(1 + 4 + 4)
    model = gpcore.load("model.json")
    assert model.predict({"lab": ["ely", "Rye"], "x": [1, 1]}) == pytest.approx([2, 3])
    assert "A2" in model.to_excel() and "D2" in model.to_excel()


def test_only_a_terminal_gets_the_rounded_formula(command, monkeypatch):
    options = "--formula 'a * x^2 + b' --out model.json"
    piped = command(options)
    assert f"Formula: {gpcore.load('model.json')}\n" in piped
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = command(options)
    assert re.search(r"Formula:\n\n  [\d.]{3,6} \* x\^2\n[+-] [\d.]+\n", shown)
    assert shown[shown.index("Size:") :] == piped[piped.index("Size:") :]


def test_the_model_is_saved_even_if_nobody_reads_the_output(command, monkeypatch):
    def hang_up(_):
        raise OSError("nobody is reading")

    with monkeypatch.context() as patch:
        patch.setattr(sys.stdout, "write", hang_up)
        assert command(f"{QUICK} --out model.json").startswith("status 1")
    assert f"Formula: {gpcore.load('model.json')}\n" in command(QUICK)


def test_a_text_target_is_classified_and_reported(command, tmp_path):
    printed = command(
        "--no-refit --target size --ignore y --group-by site --weights w --set generations 0 "
        "--out model.json --report report.html"
    )
    model = gpcore.load("model.json")
    assert model.classes == ("large", "small") and f"Formula: {model}\n" in printed
    assert re.search(r"accuracy +AUC +log loss\nformula +(1\.0|0\.[89])", printed)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "validation log loss</th>" in page and "It reads &#39;x&#39; in A" in page
    assert "groups of &#39;site&#39;" in page and str(tmp_path) not in page
