"""`gpcore new`, and `gpcore reproduce` on the folder that it writes."""

import errno
import json
import pickle
import re
import sys
from pathlib import Path

import cloudpickle
import pandas as pd
import pytest
import without_kernels

import gpcore
from gpcore import files
from gpcore.cli import main
from gpcore.commands.reproduce import home_of
from gpcore.errors import InputError
from gpcore.studies.alignment.study import Alignment
from gpcore.studies.similarity.study import Similarity
from gpcore.study.design import Design
from gpcore.study.report import Report
from gpcore.study.runner import sent_with_the_runs
from gpcore.study.sweep import folder_name, gather, read_values
from gpcore.study.workspace import Workspace

NAME = "my [first] study"
RUN_LABELS = ["dataset", "method", "seed"]
TINY = "runs: 2\ndatasets: [slump]\npopulation_size: 10\ngenerations: 2\nbaselines: []\n"


@pytest.fixture
def folder(tmp_path, monkeypatch, capsys):
    without_kernels.use(monkeypatch)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.chdir(tmp_path)
    main(["new", NAME])
    (tmp_path / NAME / "params" / "quick.yaml").write_text(TINY + "methods: [mine, stgp, slim]\n")
    return tmp_path / NAME


@pytest.fixture
def bare(folder):
    """The study without its notebooks, for the tests that are about its runs."""
    for path in folder.glob("*.ipynb"):
        path.unlink()
    return folder


@pytest.fixture
def reproduce(capsys):
    """Returns how many runs were computed for each study, and what was warned of."""

    def run(*arguments, study=NAME):
        main(["reproduce", study, "--quick", "--jobs", "1", *arguments])
        printed = capsys.readouterr()
        return list(map(int, re.findall(r"(\d+) runs computed", printed.out))), printed.err

    return run


def manifest():
    return json.loads(Path("results", "figures", NAME, "manifest.json").read_bytes())


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def test_a_new_study_ends_in_figures_tables_and_a_ranking(folder, reproduce):
    assert reproduce()[0] == [6]
    figures = Path("results", "figures", NAME)
    assert set(pd.read_csv(figures / "ranks.csv")["method"]) == {"mine", "Standard GP", "SLIM"}
    written = {path.name for path in figures.iterdir()}
    assert {"ranks.tex", "ranks.pdf", "test_rmse.png", "medians_size.tex", "runs.csv"} <= written
    assert len(list(Path("results", "store").iterdir())) == 6  # the notebooks added none
    mine = manifest()["methods"]["mine"]["settings"]
    assert (mine["mutation"], mine["population_size"]) == ("method:my_mutation", 10)


def test_only_an_edit_to_the_method_reruns_it_and_nothing_else(bare, reproduce, monkeypatch):
    assert reproduce()[0] == [6]
    (bare / "my_plots.py").write_text("import method\n")
    edit(bare / "study.py", "Every method", "Each method")
    monkeypatch.chdir(bare)
    assert reproduce("--out", "../results", study=".")[0] == [0]
    edit(bare / "method.py", "node.arity == 0", "node.arity >= 0")
    assert reproduce("--out", "../results", study=".")[0] == [2]


def test_new_never_overwrites(folder, capsys):
    (folder / "method.py").write_text("mine")
    (folder / "study.py").unlink()
    with pytest.raises(SystemExit, match="2"):
        main(["new", NAME])
    assert "exists already" in capsys.readouterr().err
    assert (folder / "method.py").read_text() == "mine"
    assert not (folder / "study.py").exists()


def test_a_new_study_needs_no_other_library(folder, monkeypatch):
    monkeypatch.setattr("gpcore.commands.new.find_spec", lambda name: None)
    main(["new", "other"])
    assert list(home_of("other").parameters(quick=True)["methods"]) == ["mine", "stgp", "slim"]


def test_the_method_travels_to_a_worker_that_lacks_its_file(bare):
    home = home_of(NAME)
    with home.entered():
        task = home.kind(home.parameters(quick=True)).tasks()[0]
        with sent_with_the_runs(home.folder):
            sent = cloudpickle.dumps(task.arguments)
    assert "method" not in sys.modules
    arguments = pickle.loads(sent)
    assert len(arguments["estimator"].fit(arguments["data"].X, arguments["data"].y).history_) == 3


def test_one_method_may_be_named_several_times(bare, reproduce, tmp_path):
    (tmp_path / "own.csv").write_text("a,y\n" + "".join(f"{i},{i * i}\n" for i in range(20)))
    (tmp_path / "more.yaml").write_text(
        "methods:\n  - gsgp\n  - rate 0.1: {method: stgp, mutation_rate: 1e-1, elitism: no}\n"
        "  - large: {method: stgp, population_size: 20, operators: 'add, mul'}\n"
    )
    more = ["--params", "more.yaml", "-p", "rate 0.1.max_depth", "9", "-p", "datasets", "own.csv"]
    computed, warned = reproduce(*more, "-p", "first_seed", "100")
    assert (computed, "warning" in warned) == ([6], False)
    small, large = (manifest()["methods"][name]["settings"] for name in ("rate 0.1", "large"))
    assert (small["mutation_rate"], small["elitism"], small["max_depth"]) == (0.1, False, 9)
    assert (large["population_size"], large["operators"]) == (20, ["add", "mul"])
    assert (manifest()["seeds"], list(manifest()["data"])) == ([100, 101], ["own"])


def test_a_setting_that_does_not_reach_a_method_is_warned_of(bare, reproduce):
    warned = reproduce("-p", "methods", "stgp,sklearn.dummy:DummyRegressor")[1]
    assert "operators will not reach sklearn.dummy:DummyRegressor" in warned
    assert "reach stgp" not in warned
    assert manifest()["cautions"][0] in warned
    assert Alignment().cautions() == []
    (caution,) = Alignment({"methods": "stgp,multi_align", "operators": "add,mul"}).cautions()
    assert "operators" in caution and caution.endswith("multi_align.")
    assert Alignment({"methods": "stgp,align", "delta_k": 0.1}).cautions() == []
    assert "delta_k" in Alignment({"methods": "stgp", "delta_k": 0.1}).cautions()[0]


def test_the_studys_settings_reach_other_libraries_in_their_own_words():
    pytest.importorskip("pyoperon"), pytest.importorskip("gplearn")
    given = {"methods": "pyoperon,gplearn", "operators": "+,log,aq", "generations": 7}
    study = Alignment(given | {"gplearn.init_depth": "[1, 3]"})
    operon, gplearn = map(study.parameters.contestant, ("pyoperon", "gplearn"))
    assert (operon.allowed_symbols, operon.generations) == ("add,logabs,aq,constant,variable", 7)
    assert (gplearn.generations, gplearn.init_depth) == (8, (1, 3))
    assert ["operators" in caution for caution in study.cautions()] == [False, True]


def test_a_sweep_reuses_shared_runs_and_gathers_one_table(bare, reproduce, monkeypatch):
    without_kernels.skip_rendering(monkeypatch)
    assert reproduce("--sweep", "mine.mutation__depth", "3,1")[0] == [6, 2]
    place = Path("results", "sweeps", NAME, "mine.mutation__depth")
    table, runs = (pd.read_csv(place / f"{name}.csv") for name in ("sweep", "runs"))
    assert list(table["method"]) == ["mine", "Standard GP", "SLIM"]
    assert list(table.columns[2:]) == ["mine.mutation__depth = 3", "mine.mutation__depth = 1"]
    expected = runs.query("method == 'mine' and value == 1")["test_rmse"].median()
    assert table.iloc[0, 3] == pytest.approx(expected)
    assert all((place / f"sweep.{kind}").is_file() for kind in ("tex", "png", "pdf"))
    record = json.loads((place / "value=1" / "figures" / NAME / "manifest.json").read_bytes())
    assert record["methods"]["mine"]["settings"]["mutation"]["arguments"] == {"depth": 1}


def test_several_sweeps_make_a_grid_and_execute_the_notebooks_once(bare, reproduce, monkeypatch):
    without_kernels.skip_rendering(monkeypatch)
    without_kernels.write(bare / "a.ipynb", "", "open('executions', 'a').write('x')")
    grid = ["--sweep", "mine.mutation__depth", "3,1", "--sweep", "generations", "1,4"]
    assert reproduce(*grid, "-p", "methods", "mine,stgp")[0] == [12]  # stgp has no such depth
    assert (bare / "executions").read_text() == "x"
    place = Path("results", "sweeps", NAME, "mine.mutation__depth+generations")
    runs, medians = (pd.read_csv(place / f"{name}.csv") for name in ("runs", "sweep"))
    assert list(runs.columns[:5]) == ["mine.mutation__depth", "generations", *RUN_LABELS]
    assert (len(runs), len(medians)) == (16, 8)
    stgp = runs.query("method == 'stgp' and generations == 4 and seed == 0")["train_rmse"]
    alone = gpcore.StandardGP(population_size=10, generations=4, mutation_rate=0.3)
    alone = gpcore.compare([alone.set_params(crossover_rate=0.7)], ["slump"], runs=1, baselines=[])
    assert list(stgp) == pytest.approx([alone.runs["train_rmse"][0]] * 2)
    assert len(pd.read_csv(place / "specification_slump.csv")) == 4


def test_a_parameter_file_crosses_its_own_choices(bare, reproduce, monkeypatch):
    without_kernels.skip_rendering(monkeypatch)
    with (bare / "params" / "quick.yaml").open("a") as file:
        file.write(
            "factors:\n  generations: [2, 1]\n  mine.elitism: [true, false]\n"
            "  effort: {low: {}, high: {population_size: 12, tournament_size: 3}}\n"
            "generators: {effort: [generations, mine.elitism]}\n"
        )
    cells = ["from study import MyStudy", "study = MyStudy.open(globals())"]
    cells += ["study.report.numbers('cells', study.design_scores())"]
    without_kernels.write(bare / "a.ipynb", "", *cells)
    assert reproduce("-p", "methods", "mine")[0] == [8]
    scores = pd.read_csv(Path("results", "figures", NAME, "cells.csv"))
    assert scores.query("seed == 0")["effort"].tolist() == ["low", "high", "high", "low"]
    assert len(list(Path("results", "store").glob("*.gz"))) == 8  # the notebook added none
    (effects,) = Path("results", "sweeps", NAME).glob("*/effects.csv")
    assert pd.read_csv(effects)["aliased_with"].notna().all()


def test_the_similarity_study_has_scores_to_sweep(tmp_path):
    given = {"runs": 1, "datasets": "mc30", "evaluations": 50, "optimisers": "nsga2"}
    study = Similarity(given | {"metrics": "pearson"}, Workspace(tmp_path, 1))
    study._tasks = [task for task in study.tasks() if task.labels["part"] == "main"]
    design = Design({"evaluations": [50]})
    table = gather(Report(tmp_path), design, study.scores().assign(evaluations="50"))
    assert list(table["evaluations = 50"]) == list(study.runs()["test_score"])
    assert table["data set"][0] == "pearson, in_sample"


def test_a_sweeps_values_may_be_lists_or_paths():
    assert read_values("n", "[1, 2]") == read_values("n", "1,2") == [1, 2]
    assert read_values("n", "[add,mul],[add]") == [["add", "mul"], ["add"]]
    names = [folder_name(text) for text in ("../a", "..", "a:b", "x" * 300, "x" * 301)]
    assert len(set(names)) == 5
    assert all(re.fullmatch(r"[\w%.-]{0,59}\w", name) for name in names)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--sweep generatoins 1,2", "Did you mean 'generations'"),
        ("--sweep generations 1,-2", "mine: generations"),
        ("--sweep generations 1,1", "twice"),
        ("--sweep generations 1,2 -p generations 3", "both"),
        ("--sweep generations 1,2 --sweep generations 3", "given twice"),
        ("-p factors {generatoins:_[1,2]}", "Did you mean 'generations'"),
        ("-p factors {generations:_3}", "needs levels"),
        ("-p elitism false", "-p stgp.elitism false"),
        ("-p mien.max_depth 9", "Did you mean 'mine'"),
        ("-p mine.max_dept 9", "Did you mean 'max_depth'"),
        ("-p mine.mutation method:absent", "absent"),
        ("-p mine.mutation__dept 1", "Did you mean 'depth'"),
        ("-p methods {method:_stgp}", "Give each a label"),
        ("-p methods {a:_{max_depth:_9}}", "may lack a line such as `method: stgp`"),
        ("-p methods {a:_stgp},{a:_gsgp}", "twice"),
        ("-p methods {ridge:_stgp} -p baselines ridge", "is a baseline"),
    ],
)
def test_a_mistake_stops_the_study_before_any_computing(arguments, cause, bare, reproduce, capsys):
    with pytest.raises(SystemExit, match="2"):
        reproduce(*(word.replace(":_", ": ") for word in arguments.split()))
    assert cause in capsys.readouterr().err
    assert not Path("results").exists()


def test_a_folder_that_is_no_study_is_named(tmp_path):
    with pytest.raises(InputError, match=r"not a folder with a study\.py"):
        home_of(str(tmp_path))
    (tmp_path / "study.py").write_text("from gpcore.study.regression import ComparisonStudy\n")
    with pytest.raises(InputError, match="one subclass of Study"):
        home_of(str(tmp_path))


def test_a_table_that_is_open_in_excel_leaves_the_results_unmixed(
    bare, reproduce, monkeypatch, capsys
):
    cells = ["from study import MyStudy", "MyStudy.open(globals()).write_runs()"]
    without_kernels.write(bare / "runs.ipynb", "", *cells)
    reproduce()

    def results():
        return {p: p.read_bytes() for p in Path("results").glob("[fn]*/*/*")}

    def as_on_windows(source, target, replace=Path.replace):
        if any(p.name == "runs.csv" and ".staging" not in str(p) for p in (source, target)):
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    before = results()
    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr(files, "_PAUSES", ())
    with pytest.raises(SystemExit, match="1"):
        reproduce("-p", "runs", "3")
    assert re.search(r"runs\.csv cannot be replaced.*Excel", capsys.readouterr().err)
    assert results() == before
    assert len(before) == 4
