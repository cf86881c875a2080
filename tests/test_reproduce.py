"""`gpcore reproduce` from end to end, at quick scale."""

import json
import os
import shutil
import subprocess
import sys

import nbformat
import pandas as pd
import pytest

from gpcore import files
from gpcore.cli import main
from gpcore.files import bundled
from gpcore.study import manifest
from gpcore.study.alignment import Alignment
from gpcore.study.notebooks import execute
from gpcore.study.workspace import Workspace


def reproduce(out, *arguments):
    command = [sys.executable, "-m", "gpcore", "reproduce", *arguments, "--quick", "--out", out]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def outputs(path):
    return [
        output
        for cell in nbformat.read(path, as_version=4).cells
        for output in cell.get("outputs", [])
    ]


@pytest.mark.parametrize(("study", "n_claims"), [("alignment", 10), ("beyond", 6)])
def test_every_notebook_executes_and_writes_its_results(study, n_claims, tmp_path):
    reproduce(tmp_path, study)
    figures = tmp_path / "figures" / study
    for source in bundled("notebooks", study).glob("*.ipynb"):
        shown = outputs(tmp_path / "notebooks" / study / source.name)
        assert shown
        assert [output for output in shown if output.get("name") == "stderr"] == []
        assert str(tmp_path) not in json.dumps(shown)
    runs, claims = (pd.read_csv(figures / f"{name}.csv") for name in ("runs", "claims"))
    assert list(runs.columns[:6]) == [
        "dataset",
        "method",
        "seed",
        "train_rmse",
        "test_rmse",
        "size",
    ]
    assert list(claims.columns) == ["id", "claim", "evidence", "verdict"]
    assert len(claims) >= n_claims
    for picture in figures.glob("*.png"):
        assert picture.with_suffix(".pdf").exists()
        assert len(pd.read_csv(picture.with_suffix(".csv")))
    record = json.loads((figures / "manifest.json").read_text())
    assert set(runs["seed"]) <= set(record["seeds"])
    assert set(runs["dataset"]) <= set(record["data"])
    assert record["energy_meter"]["source"] in ("rapl", "estimated")


def test_a_study_runs_on_a_users_table_and_method(tmp_path, monkeypatch):
    rows = "".join(f"{i},5;{'ab'[i % 2]};{i * i};{'' if i == 3 else i % 7}\n" for i in range(40))
    (tmp_path / "<b>$5 & $6.csv").write_text("x;kind;Cost;gappy\n" + rows)
    (tmp_path / "own.yaml").write_text(
        "datasets: ['<b>$5 & $6.csv']\ntarget: cost\nmethods: [gsgp, 'own:Own']\n"
    )
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "own.py").write_text("import gpcore\nclass Own(gpcore.StandardGP):\n    pass\n")
    monkeypatch.chdir(elsewhere)
    reproduce("out", "alignment", "--params", "../own.yaml")
    figures = elsewhere / "out" / "figures" / "alignment"
    assert set(pd.read_csv(figures / "runs.csv")["method"]) == {"gsgp", "own:Own"}
    assert set(pd.read_csv(figures / "claims.csv")["verdict"]) == {"not tested"}
    assert r"\$5 \& \$6" in (figures / "table3_wilcoxon.tex").read_text()
    pages = [
        output["data"].get("text/html", "")
        for path in elsewhere.glob("out/notebooks/*/*")
        for output in outputs(path)
    ]
    assert "&lt;b&gt;" in "".join(pages)
    assert "<b>$" not in "".join(pages)


def notebook(*sources):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    return nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(s) for s in sources], metadata=kernel
    )


def test_a_failed_notebook_leaves_earlier_results_whole(tmp_path, monkeypatch, capsys):
    home = tmp_path / "bundle" / "notebooks" / "alignment"
    home.mkdir(parents=True)
    shutil.copytree(bundled("params"), tmp_path / "bundle" / "params")
    monkeypatch.setattr(files, "PACKAGE", tmp_path)
    write = "from gpcore.study.alignment import Alignment\nAlignment().report.write('{}', b'x')"
    command = f"reproduce alignment --quick -p methods stgp --jobs 1 --out {tmp_path}/out".split()

    def results():
        return {
            p.name: p.read_bytes()
            for p in tmp_path.glob("out/*/alignment/*")
            if "failed" not in p.parts
        }

    nbformat.write(notebook(write.format("first.csv")), home / "a.ipynb")
    main(command)
    (tmp_path / "out" / "figures" / "alignment" / "my_notes.txt").write_text("mine")
    before = results()
    nbformat.write(notebook(write.format("second.csv"), "1 / 0"), home / "a.ipynb")
    with pytest.raises(SystemExit, match="1"):
        main(command)
    assert "ZeroDivisionError" in capsys.readouterr().err
    assert results() == before
    nbformat.write(notebook(write.format("second.csv")), home / "a.ipynb")
    main(command)
    assert set(results()) == {"a.ipynb", "second.csv", "manifest.json", "my_notes.txt"}


def test_notebooks_run_on_this_interpreter_whatever_python3_points_at(tmp_path, monkeypatch):
    (stranger := tmp_path / "kernels" / "python3").mkdir(parents=True)
    (stranger / "kernel.json").write_text(
        '{"argv": ["false"], "display_name": "x", "language": "python"}'
    )
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    nbformat.write(notebook("import sys; print(sys.prefix)"), tmp_path / "in.ipynb")
    assert execute(tmp_path / "in.ipynb", tmp_path / "out.ipynb", {}, {}) is None
    assert outputs(tmp_path / "out.ipynb")[0]["text"].strip() == sys.prefix


def test_papermill_by_itself_refuses_a_misspelt_parameter(tmp_path):
    source = bundled("notebooks", "alignment", "01_data_and_settings.ipynb")
    command = [
        sys.executable,
        "-m",
        "papermill",
        source,
        "out.ipynb",
        "-f",
        bundled("params", "quick", "alignment.yaml"),
    ]
    environment = os.environ | {"JUPYTER_PREFER_ENV_PATH": "1"}
    done = subprocess.run(
        [*command, "-p", "rnus", "3"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode != 0
    assert "Did you mean 'runs'" in done.stderr


def test_tables_that_differ_from_the_published_ones_are_named(tmp_path):
    study = Alignment(workspace=Workspace(tmp_path, 1))
    ours = shutil.copytree(bundled("figures", "alignment"), study.workspace.figures("alignment"))
    assert "match the committed ones." in manifest.agreement(study)
    assert "differ" not in manifest.agreement(study)
    (ours / "table3_wilcoxon.csv").write_text("changed")
    assert "differ: table3_wilcoxon.csv." in manifest.agreement(study)
    (ours / "manifest.json").write_text('{"parameters": {"runs": 2}}')
    assert manifest.agreement(study) is None
