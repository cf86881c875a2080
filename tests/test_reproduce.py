"""`gpcore reproduce` from end to end, at a tiny scale."""

import ctypes
import json
import shutil
import sys
from contextlib import suppress
from functools import partial

import nbformat
import pandas as pd
import psutil
import pytest
import without_kernels
from processes import CTRL_C, KILL, descendants, start, stopped, wait_until

from gpcore import files
from gpcore.cli import main
from gpcore.files import bundled
from gpcore.studies.alignment.study import Alignment
from gpcore.study import filing
from gpcore.study.notebooks import execute
from gpcore.study.workspace import Workspace

TINY = ["reproduce", "alignment", "--quick", "-p", "methods", "stgp", "-p", "runs", "1"]
TINY += ["-p", "datasets", "slump", "-p", "generations", "1", "--out", "out{a}"]
SMALLER = {  # than the quick parameters, and still large enough for every analysis
    "alignment": {"runs": 4, "population_size": 10, "datasets": "ppb,energy", "first_seed": 5},
    "beyond": {"datasets": "slump", "multi_generations": 0},
}


@pytest.fixture
def in_process(monkeypatch):
    without_kernels.use(monkeypatch)
    without_kernels.skip_rendering(monkeypatch)
    monkeypatch.setattr(sys, "path", sys.path.copy())


def reproduce(out, *arguments, **parameters):
    changes = [str(word) for item in parameters.items() for word in ("-p", *item)]
    main(["reproduce", *arguments, *changes, "--quick", "--jobs", "1", "--out", str(out)])


def outputs(path):
    return [
        output
        for cell in nbformat.read(path, as_version=4).cells
        for output in cell.get("outputs", [])
    ]


@pytest.mark.parametrize(("study", "n_claims"), [("alignment", 10), ("beyond", 6)])
def test_every_notebook_executes_and_writes_its_results(study, n_claims, in_process, tmp_path):
    reproduce(tmp_path, study, **SMALLER[study])
    figures = tmp_path / "figures" / study
    for source in bundled("notebooks", study).glob("*.ipynb"):
        shown = outputs(tmp_path / "notebooks" / study / source.name)
        assert shown
        assert [output for output in shown if output.get("name") == "stderr"] == []
        assert str(tmp_path) not in json.dumps(shown)
    runs, claims = (pd.read_csv(figures / f"{name}.csv") for name in ("runs", "claims"))
    assert ",".join(runs.columns[:6]) == "dataset,method,seed,train_rmse,test_rmse,size"
    assert set(pd.read_csv(figures / "baselines.csv")["method"]) == {"mean", "ridge"}
    assert "ridge" not in set(runs["method"])
    assert list(claims.columns[:4]) == ["id", "claim", "evidence", "verdict"]
    assert len(claims) >= n_claims
    for picture in figures.glob("*.png"):
        assert picture.with_suffix(".pdf").exists()
        assert len(pd.read_csv(picture.with_suffix(".csv")))
    record = json.loads((figures / "manifest.json").read_text())
    assert set(runs["seed"]) <= set(record["seeds"])
    assert set(runs["dataset"]) <= set(record["data"])
    assert record["energy_meter"]["source"] in ("rapl", "estimated")


def test_srbench_runs_without_its_tables_and_can_be_swept(in_process, tmp_path):
    small = {"feynman_laws": "I.12.1,I.12.4", "feynman_noise": 0, "ablation_noise": 0}
    small |= {"small_tables": 2, "random_laws": 1, "random_law_noise": 0}
    small |= {"ablation_laws": "I.12.1", "pmlb_folder": tmp_path / "no tables"}
    reproduce(tmp_path, "srbench", "--sweep", "multi_generations", "0", **small)
    (runs,) = tmp_path.glob("sweeps/srbench/*/runs.csv")
    assert pd.read_csv(runs)["test_r2"].tolist() == pytest.approx([1, 1])
    (claims,) = tmp_path.rglob("claims.csv")
    verdicts = pd.read_csv(claims, index_col="id")["verdict"]
    # R8 needs a small table on which the right form was found, and these two give none.
    assert list(verdicts.index[verdicts == "not tested"]) == ["R4", "R5", "R8"]


def test_a_study_runs_on_a_users_table_and_method(in_process, tmp_path, monkeypatch):
    rows = "".join(f"{i},5;{'ab'[i % 2]};{i * i};{'' if i == 3 else i % 7}\n" for i in range(40))
    (tmp_path / "$5 & $6.csv").write_text("x;kind;Cost;gappy\n" + rows)
    (tmp_path / "own.yaml").write_text(
        "datasets: ['$5 & $6.csv']\ntarget: cost\nmethods: [<b>$: gsgp, 'own:Own']\n"
        "runs: 3\ngenerations: 5\n"
    )
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "own.py").write_text("import gpcore\nclass Own(gpcore.StandardGP):\n    pass\n")
    monkeypatch.chdir(elsewhere)
    reproduce("out", "alignment", "--params", "../own.yaml")
    figures = elsewhere / "out" / "figures" / "alignment"
    assert set(pd.read_csv(figures / "runs.csv")["method"]) == {"<b>$", "own:Own"}
    assert set(pd.read_csv(figures / "claims.csv")["verdict"]) == {"not tested"}
    assert r"\$5 \& \$6" in (figures / "table3_wilcoxon.tex").read_text()
    pages = [
        output["data"].get("text/html", "") + output["data"].get("text/markdown", "")
        for path in elsewhere.glob("out/notebooks/*/*")
        for output in outputs(path)
    ]
    assert "&lt;b&gt;" in "".join(pages)
    assert "<b>$" not in "".join(pages)


@pytest.fixture
def home(in_process, tmp_path, monkeypatch):
    """A copy of the alignment study's folder, with its code but none of its notebooks."""
    home = tmp_path / "bundle" / "notebooks" / "alignment"
    shutil.copytree(
        bundled("notebooks", "alignment"), home, ignore=shutil.ignore_patterns("*.ipynb")
    )
    shutil.copytree(bundled("params"), tmp_path / "bundle" / "params")
    monkeypatch.setattr(files, "PACKAGE", tmp_path)
    monkeypatch.chdir(tmp_path)
    return home


def test_a_failed_notebook_leaves_earlier_results_whole(home, tmp_path, capsys):
    write = (
        "from gpcore.studies.alignment.study import Alignment\nAlignment().report.write('{}', b'x')"
    )
    command = [*TINY, "--jobs", "1"]

    def results():
        return {
            p.name: p.read_bytes()
            for p in tmp_path.glob("out{a}/*/alignment/*")
            if "failed" not in p.parts
        }

    without_kernels.write(home / "a.ipynb", "", write.format("first.csv"))
    main(command)
    (tmp_path / "out{a}" / "figures" / "alignment" / "my_notes.txt").write_text("mine")
    before = results()
    without_kernels.write(home / "a.ipynb", "", write.format("second.csv"), "1 / 0")
    with pytest.raises(SystemExit, match="1"):
        main(command)
    assert "ZeroDivisionError" in capsys.readouterr().err
    assert results() == before
    without_kernels.write(home / "a.ipynb", "", write.format("second.csv"))
    main(command)
    assert set(results()) == {"a.ipynb", "second.csv", "manifest.json", "my_notes.txt"}


def test_the_command_ends_by_comparing_its_tables_with_the_committed_ones(home, tmp_path, capsys):
    write = "from gpcore.study.workspace import Workspace\n"
    write += "(folder := Workspace.of().figures('alignment')).mkdir(parents=True)\n"
    without_kernels.write(home / "a.ipynb", "", write + "(folder / 'runs.csv').write_text('x')")
    main([*TINY, "--jobs", "1"])
    assert "committed" not in capsys.readouterr().out
    shutil.copytree(tmp_path / "out{a}" / "figures", bundled("figures"))
    bundled("figures", "alignment", "claims.csv").write_text("y")
    main([*TINY, "--jobs", "1"])
    assert (
        "1 of 2 tables match the committed ones. These differ: claims.csv."
        in capsys.readouterr().out
    )


@pytest.fixture
def adopting():
    """Orphans come to this process, as they do to a desktop session, and not to process 1."""
    set_child_subreaper, prctl = 36, ctypes.CDLL(None).prctl
    assert prctl(set_child_subreaper, 1, 0, 0, 0) == 0
    yield
    prctl(set_child_subreaper, 0, 0, 0, 0)


def has_kernel(command):
    with suppress(psutil.NoSuchProcess):
        return any("ipykernel_launcher" in child.cmdline() for child in descendants(command))
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="it adopts orphans as Linux does")
def test_stopped_notebooks_leave_no_kernel_and_a_rerun_finishes(home, adopting, tmp_path, capsys):
    hold, held = tmp_path / "hold", tmp_path / "held"
    wait = "import os, time\nopen('held', 'w')\nwhile os.path.exists('hold'): time.sleep(0.1)"
    for name in ("a.ipynb", "b.ipynb"):
        without_kernels.write(home / name, "", wait)
    program = (
        "from pathlib import Path; from gpcore import cli, files, fingerprint; "
        "from gpcore.study import code_digest; "
        "files.PACKAGE = Path.cwd(); cli.main()"
    )
    hold.touch()
    for stop, jobs, ready in ((CTRL_C, "1", lambda _: held.exists()), (KILL, "2", has_kernel)):
        command = start([sys.executable, "-c", program, *TINY, "--jobs", jobs])
        wait_until(partial(ready, command))
        stopped(command, stop)
        assert not (tmp_path / "out{a}" / "notebooks").exists()
    hold.unlink()
    main([*TINY, "--jobs", "1"])
    assert "alignment: 0 runs computed" in capsys.readouterr().out
    assert len(list(tmp_path.glob("out{a}/notebooks/alignment/*.ipynb"))) == 2


def test_what_a_real_kernel_is_given(tmp_path, monkeypatch):
    """This interpreter whatever `python3` points at, a tuple as a list, and a misspelt name."""
    (stranger := tmp_path / "kernels" / "python3").mkdir(parents=True)
    (stranger / "kernel.json").write_text(
        '{"argv": ["false"], "display_name": "x", "language": "python"}'
    )
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    (folder := tmp_path / "run{a}").mkdir()
    shown = "import sys; print(sys.prefix, constants)"
    opened = "from gpcore.studies.alignment.study import Alignment; Alignment.open(globals())"
    without_kernels.write(folder / "in.ipynb", "runs = 2", shown, opened)
    given = {"constants": (2, 6), "rnus": 3}
    assert "Did you mean 'runs'" in execute(folder / "in.ipynb", folder / "out.ipynb", given, {})
    texts = [output.get("text", "").strip() for output in outputs(folder / "out.ipynb")]
    assert f"{sys.prefix} [2, 6]" in texts
    (error,) = (output for output in outputs(folder / "out.ipynb") if "traceback" in output)
    assert error.traceback == [f"InputError: {error.evalue}"]  # the message alone


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("import sys; sys.exit()", "stopped it early"), ("%tmeit 1", "`%tmeit` not found")],
)
def test_a_notebook_that_stops_early_says_why(cell, cause, tmp_path):
    without_kernels.write(tmp_path / "in.ipynb", "", cell, "1")
    assert cause in execute(tmp_path / "in.ipynb", tmp_path / "out.ipynb", {}, {})
    (tmp_path / "in.ipynb").write_text("<<<<<<< HEAD")
    assert "no notebook" in execute(tmp_path / "in.ipynb", tmp_path / "out.ipynb", {}, {})


def test_a_notebooks_progress_bar_is_not_named_after_the_study(tmp_path, capsys, monkeypatch):
    """your_table.ipynb borrows the alignment study, of which its reader knows nothing."""
    monkeypatch.delenv("GPCORE_BATCH", raising=False)
    given = {"methods": "stgp", "baselines": [], "datasets": "slump", "runs": 1, "generations": 1}
    assert len(Alignment(given, Workspace(tmp_path, 1)).comparison.runs) == 1
    assert capsys.readouterr().err.strip().startswith("runs:")


def test_a_tuple_that_papermill_has_turned_into_text_is_a_list_again():
    namespace = {"constants": str((2, 6)), "methods": str(("stgp",))}
    assert Alignment.open(namespace).parameters.constants == [2.0, 6.0]
    assert namespace == {"constants": [2.0, 6.0], "methods": ["stgp"]}


def test_tables_that_differ_from_the_published_ones_are_named(tmp_path):
    study = Alignment(workspace=Workspace(tmp_path, 1))
    ours = shutil.copytree(bundled("figures", "alignment"), study.workspace.figures("alignment"))
    assert "match the committed ones." in filing.agreement(study)
    assert "differ" not in filing.agreement(study)
    (ours / "table3_wilcoxon.csv").write_text("changed")
    assert "differ: table3_wilcoxon.csv." in filing.agreement(study)
    (ours / "manifest.json").write_text('{"parameters": {"runs": 2}}')
    assert filing.agreement(study) is None


def test_your_table_says_when_the_runs_are_too_few(tmp_path):
    source, target = bundled("notebooks", "your_table.ipynb"), tmp_path / "out.ipynb"
    given = {"methods": ["stgp", "gsgp"], "baselines": ["mean"], "runs": 6, "generations": 2}
    assert without_kernels.execute(source, target, given, {"GPCORE_OUT": str(tmp_path)}) is None
    assert "That takes at least 7 runs" in json.dumps(outputs(target))
