"""An export gives what `gpcore predict` gives on the user's own file, as each engine loads it."""

import csv
import io
import shutil
import sqlite3
import subprocess
from contextlib import closing, redirect_stdout
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest
from export_engines import in_c, in_python
from python_calamine import CalamineWorkbook, CellError

import gpcore
from gpcore.cli import main
from gpcore.discover.read.reader import read_xy
from gpcore.engine.operators import CODES, OPERATORS
from gpcore.model.schema import Schema
from gpcore.model.variable import DATE_PARTS, Lookup, Variable

pytestmark = pytest.mark.filterwarnings("ignore::gpcore.errors.DataWarning")

COLUMNS = {
    "plain": ["1.5", "-2", "3e2", "0", "7", "0.25"],
    "gaps": ["1", "", "N/A", "null", "?", "6"],
    "truths": ["TRUE", "FALSE", "TRUE", "TRUE", "FALSE", "TRUE"],
    "money": ["$1,234.50", "$12", "($3)", "$0.50", "", "-$7"],
    "pounds": ["£1 200", "£12", "−£3", "£0.50", "£4", "£7"],
    "shares": ["12%", "7.5%", "100%", "-3%", "0%", "1%"],
    "commas": ["1,5", "1.234,25", "-0,5", "7", "", "2,25"],
    "coded": ["1", "-999", "3", "4", "-999", "9"],
    "yes": ["Yes", "No", "yes", "No", "", "Yes"],
    "letters": ["T", "F", "F", "T", "T", "F"],
    "towns": ["Paris", "PARIS", "New\xa0York", "new york ", "Évry", "E\u0301VRY"],
    "genes": ["AA", "Aa", "AA", "Aa", "aa", "aa"],
    "postcodes": ["0120", "0120", "7000", "0345", "0345", "7000"],
    "iso": ["2024-02-29", "1969-12-31", "", "2023-03-01", "2000-12-31", "1999-01-01"],
    "times": [f"2024-0{i + 1}-28 {4 * i:02}:30:15" for i in range(6)],
    "american": ["2/13/2024", "12/1/2023", "01/02/2024", "", "7/4/1999", "10/31/2024"],
}


def reading_everything(schema):
    """A model in which every input, and every part of a date, changes the prediction."""
    variables = list(schema.variables)
    if variables[0].kind == "date":
        variables += [variables[0]._replace(part=part) for part in DATE_PARTS[1:]]
    if variables[0].kind == "text":
        levels = tuple(variable.level for variable in variables)
        lookup = Lookup(levels, tuple(100.0 * (k + 1) for k in range(len(levels))), -50.0)
        variables.append(Variable(variables[0].column, "text", lookup=lookup))
    formula = " + ".join(f"{k + 1} * x{k}" for k in range(len(variables)))
    return replace(gpcore.parse(formula), schema=replace(schema, variables=tuple(variables)))


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """For each column: a file with the target before it, a saved model, and its predictions."""
    folder, found = tmp_path_factory.mktemp("files"), {}
    for name, cells in COLUMNS.items():
        path, saved = folder / f"{name}.csv", folder / f"{name}.json"
        pd.DataFrame({"y": [3, 1, 4, 1, 5, 9], name: cells}).to_csv(path, index=False)
        reading_everything(Schema.learn(read_xy(path, "y")[0])).save(saved)
        with redirect_stdout(io.StringIO()) as output:
            main(["predict", str(saved), str(path)])
        found[name] = path, gpcore.load(saved), list(map(float, output.getvalue().split()[1:]))
    return found


def rows_of(path):
    return list(csv.reader(io.StringIO(path.read_text(encoding="utf-8"), newline="")))


def loaded_by_sqlite(path, model):
    if not shutil.which("sqlite3"):
        pytest.skip("needs SQLite's command")
    database = path.with_suffix(".db")
    command = ["sqlite3", database.name, f".import --csv {path.name} sales"]
    subprocess.run(command, cwd=path.parent, check=True)
    with closing(sqlite3.connect(database)) as connection:
        return [value for (value,) in connection.execute(f"SELECT {model.to_sql()} FROM sales")]


def loaded_by_duckdb(path, model):
    query = f"SELECT {model.to_sql()} FROM read_csv(?)"
    return [value for (value,) in duckdb.execute(query, [str(path)]).fetchall()]


@pytest.mark.parametrize("engine", [loaded_by_sqlite, loaded_by_duckdb])
@pytest.mark.parametrize("name", COLUMNS)
def test_sql(cases, name, engine):
    path, model, expected = cases[name]
    assert engine(path, model) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("name", COLUMNS)
def test_python(cases, name):
    path, model, expected = cases[name]
    assert in_python(model, pd.read_csv(path)) == pytest.approx(expected, rel=1e-9)


def test_python_refuses_another_decimal_mark(cases):
    with pytest.raises(ValueError, match="another decimal mark"):
        in_python(cases["money"][1], pd.DataFrame({"money": ["1,5"]}))


@pytest.mark.parametrize("name", ["coded", "towns", "genes"])
def test_c(cases, name):
    path, model, expected = cases[name]
    assert in_c(model, pd.read_csv(path)) == pytest.approx(expected, rel=1e-12)


def test_thousands_points_are_never_taken_for_decimals(tmp_path):
    (path := tmp_path / "cars.csv").write_text("km;y\n12.500;1\n950;2\n7.125;3\n")
    model = reading_everything(Schema.learn(read_xy(path, decimal=",")[0]))
    assert loaded_by_duckdb(path, model) == [None, 950, None]  # DuckDB has loaded 12.5
    path.write_text("km,y\n12.500,1\n950,2\n7.1,3\n")
    assert loaded_by_sqlite(path, model) == [12_500, 950, None]


def test_the_excel_formula_reads_the_column_where_the_file_had_it(cases):
    _, model, _ = cases["plain"]
    assert "B2" in model.to_excel() and "A2" not in model.to_excel()


def test_libreoffice(cases, tmp_path):
    """Each file gets its formula as a last column. LibreOffice starts slowly, so it runs once."""
    if not (office := shutil.which("soffice") or shutil.which("libreoffice")):
        pytest.skip("needs LibreOffice")
    sheets = {name: (rows_of(path), *rest) for name, (path, *rest) in cases.items()}
    operands = pd.DataFrame({"a": [-2, -0.3, 0, 1.5], "b": [0, 2, -1, 0.5], "c": [1, 3, 0, 2.5]})
    calls = [f"{name}({', '.join('abc'[: OPERATORS[CODES[name]].arity])})" for name in CODES]
    model = gpcore.parse(" + ".join(f"{k + 1} * {call}" for k, call in enumerate(calls)), operands)
    sheets["operators"] = [[*operands], *operands.values.tolist()], model, model.predict(operands)
    typed = [["x"], ["12 kg"], ["n/a"], ["3"]]
    sheets["unreadable"] = typed, gpcore.parse("fill(x, 7)", ["x"]), [np.nan, 7, 3]
    for name, ((header, *rows), model, _) in sheets.items():
        filled = [[*row, model.to_excel(row=number)] for number, row in enumerate(rows, 2)]
        with (tmp_path / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([[*header, "prediction"], *filled])
    # Commas, quotes, UTF-8 and US English, with dates and amounts recognised as Excel does.
    options = ["--headless", "--infilter=CSV:44,34,76,1,,1033,false,true", "--convert-to", "xlsx"]
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [office, profile, *options, *(f"{name}.csv" for name in sheets)]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    for name, (*_, expected) in sheets.items():
        book = CalamineWorkbook.from_path(tmp_path / f"{name}.xlsx")
        rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python(preserve_errors=True)
        found = [np.nan if isinstance(row[-1], CellError) else row[-1] for row in rows[1:]]
        assert found == pytest.approx(list(expected), rel=1e-9, nan_ok=True), name
