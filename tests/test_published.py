"""The committed results are what the code gives, on this processor and on a generic one."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest

from gpcore.files import PACKAGE, bundled
from gpcore.study.base import study_names, study_type
from gpcore.study.filing import read_manifest
from gpcore.study.notebooks import execute
from gpcore.study.task import perform

REGRESSION = ["train_rmse", "test_rmse", "size"]
ALIGNMENT = [
    ("energy", "stgp"),
    ("ppb", "gsgp"),
    ("ppb", "esagp1"),
    ("bioavailability", "esagp2"),
    ("toxicity", "pogp"),
    ("toxicity", "align"),
    ("bioavailability", "nested_align"),
    ("energy", "nested_align_50"),
]
SAMPLE = [
    *(
        ("alignment", {"dataset": d, "method": m, "seed": 3 * i}, REGRESSION)
        for i, (d, m) in enumerate(ALIGNMENT)
    ),
    *(
        ("beyond", {"dataset": "slump", "method": m, "seed": 1}, REGRESSION)
        for m in ("multi_align", "ensemble")
    ),
    *(
        (
            "similarity",
            {"optimiser": o, "metric": m, "protocol": "transfer", "seed": 2},
            ["train_score", "test_score", "size", "energy"],
        )
        for o, m in (("nsga2", "pearson"), ("moead", "spearman"))
    ),
]
# Only the papers' methods are promised to be exact on any processor.
OF_THE_PAPERS = [run for run in SAMPLE if run[0] != "beyond"]
NOTEBOOKS = sorted(
    p for p in bundled("notebooks").rglob("*.ipynb") if ".ipynb_checkpoints" not in p.parts
)


def recomputed(sample):
    sampled = {study for study, _, _ in sample}  # listing another's runs may download its tables
    tasks, found = {name: study_type(name)().tasks() for name in sampled}, []
    for study, labels, columns in sample:
        task = next(task for task in tasks[study] if labels.items() <= task.labels.items())
        result = perform(task.function, task.arguments)
        found.append([float(result[column]) for column in columns])
    return found


def committed(sample):
    found = []
    for study, labels, columns in sample:
        runs = pd.read_csv(
            bundled("figures", study, "runs.csv"), dtype=dict.fromkeys(columns, object)
        )
        row = runs.set_index(list(labels)).sort_index().loc[tuple(labels.values()), columns]
        found.append([float(text) for text in row])
    return found


def test_a_sample_of_the_committed_runs_recomputes_exactly():
    assert recomputed(SAMPLE) == committed(SAMPLE)


def test_a_generic_processor_gives_the_same_bits():
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    printed = subprocess.check_output([sys.executable, __file__], env=generic)
    assert json.loads(printed) == committed(OF_THE_PAPERS)


@pytest.mark.parametrize("name", study_names())
def test_published_results_are_at_full_scale(name):
    assert (
        read_manifest(bundled("figures", name))["parameters"]
        == study_type(name)().parameters.as_dict()
    )


def published(study, name, *index):
    return pd.read_csv(bundled("figures", study, f"{name}.csv"), index_col=list(index))


README = " ".join((PACKAGE.parent / "README.md").read_text(encoding="utf-8").split())
START = nbformat.read(bundled("notebooks", "00_start_here.ipynb"), as_version=4).cells
ABSTRACT = " ".join(START[0].source.split())


@pytest.mark.parametrize("text", [README, ABSTRACT], ids=["readme", "abstract"])
def test_the_findings_in_words_are_the_published_ones(text):
    first, second = (
        published(study, "claims", "id")["verdict"].value_counts()
        for study in ("robustness", "similarity")
    )
    headline = published("robustness", "comparisons_by_reading", "reading").query("id == 'A1'")
    outcomes = headline["outcome"]["Field Guide"]
    pearson = published("similarity", "table1_pearson", "protocol", "method")["mean"]["transfer"]
    phrases = [
        f"Of {first.sum()} claims, {first['holds']} hold, {first['partly']} hold partly and "
        f"{first['does not hold']} fail",
        f"{sum(outcomes == 'for')} of the headline's {len(outcomes)} comparisons favour",
        f"Of {second.sum()} claims, {second['does not hold']} fail, {second['inconclusive']} are "
        f"inconclusive, and {second['not tested']} are about",
        f"{pearson['NSGA-II']:.2f} on unseen pairs",
        f"alone scores {pearson['Lin']:.3f}",
    ]
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_the_abstract_says_how_far_the_halves_of_the_seeds_agree():
    halves = published("robustness", "halves", "id")
    agree = halves["first half"] == halves["second half"]
    assert f"agree on {agree.sum()} of the {len(agree)} verdicts" in ABSTRACT
    assert list(halves.index[~agree]) == ["A1"] and "The exception is the headline" in ABSTRACT


def test_the_readme_quotes_the_share_of_laws_found():
    solved = published("srbench", "runs", "noise")["solved"].groupby("noise").mean()
    assert "{:.0%} without noise, and {:.0%} and {:.0%}".format(*solved[[0, 0.01, 0.1]]) in README


@pytest.mark.parametrize("study", ["robustness", "similarity", "beyond", "srbench"])
def test_the_start_page_shows_every_verdict_of_a_study(study):
    outputs = [output.data for cell in START for output in cell.get("outputs", [])]
    rows = "".join(data.get("text/html", "") for data in outputs).splitlines()
    cells = [re.sub("</?b>", "", row) for row in rows if "<td" in row]
    shown = {tuple(re.findall(r"<td[^>]*>(.*?)</td>", row)[0:3:2]) for row in cells}
    assert set(published(study, "claims", "id")["verdict"].items()) <= shown


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_committed_notebook_is_executed_and_clean(path):
    cells = nbformat.read(path, as_version=4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert outputs
    assert all(cell.execution_count for cell in cells if cell.cell_type == "code")
    assert [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"] == []
    text = json.dumps([{**o.get("data", o), "image/png": ""} for o in outputs])
    assert not re.search(r"/(home|root|tmp|work|Users)/", text)
    for link in re.findall(
        r"\]\(([^)#:]+)[)#]",
        "\n".join(cell.source for cell in cells if cell.cell_type == "markdown"),
    ):
        assert Path(path.parent, link).exists(), link


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_committed_notebook_needs_no_trust_and_no_kernel(path):
    """GitHub and an untrusted Jupyter drop style sheets, scripts and controls from outputs."""
    cells = json.loads(path.read_bytes())["cells"]
    shown = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    assert [kind for data in shown for kind in data if kind.startswith("application/")] == []
    pages = ["".join(data.get("text/html", "")) for data in shown]
    # A fit's report is plain headings, tables and images, which its style sheet only decorates.
    pages = "".join(page for page in pages if "gpcore-report" not in page)
    assert set(re.findall(r"<(style|script|input|iframe|svg)\b", pages)) == set()


def test_the_start_pages_code_is_folded():
    code = [cell for cell in START if cell.cell_type == "code"]
    assert {cell.metadata.get("jupyter", {}).get("source_hidden") for cell in code} == {True}


@pytest.mark.parametrize("name", ["00_start_here", "evidence"])
def test_the_other_notebooks_execute(name, tmp_path):
    source, environment = bundled("notebooks", f"{name}.ipynb"), {"GPCORE_OUT": str(tmp_path)}
    assert execute(source, tmp_path / "out.ipynb", {}, environment) is None


if __name__ == "__main__":
    print(json.dumps(recomputed(OF_THE_PAPERS)))
