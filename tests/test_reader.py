"""Files as people save them."""

import gzip
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gpcore.discover.read import cells
from gpcore.discover.read.reader import read_table, read_xy
from gpcore.errors import DataWarning, InputError

pytestmark = pytest.mark.filterwarnings("ignore::gpcore.errors.DataWarning")

CLEAN = "größe,kind,y\n1.5,café,-2\n1234.25,tea,0.1\n3,café,7e-3\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = {"größe": [1.5, 1234.25, 3], "kind": ["café", "tea", "café"], "y": [-2, 0.1, 0.007]}
SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned spaces": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "spaces and decimal commas": SEMICOLONS.replace(";", " "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": SEMICOLONS,
    "grouped": SEMICOLONS.replace("1234", "1.234"),
    "quoted commas": CLEAN.replace("1234.25", '"1,234.25"'),
    "declared": "sep=;\n" + SEMICOLONS,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "titles": "Trial 4\nMade by Ann, 2024\n\n" + CLEAN,
    "long title": "A trial in early May\n" + CLEAN.replace(",", " "),
    "numpy's header": "# " + CLEAN.replace(",", " "),
    "padded title": "Trial 4;;\n;;\n" + SEMICOLONS,
    "wide title": "Trial four, by Ann, in May\n\n" + CLEAN,
    "more notes than rows": "# note\n" * 9 + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "index": ",größe,kind,y\n0,1.5,café,-2\n1,1234.25,tea,0.1\n2,3,café,7e-3\n",
    "typeset": CLEAN.replace("-2", "−2").replace("é", "e\u0301").replace("0.1", "10%"),
    "gzip": gzip.compress(CLEAN.encode()),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize("name", SAME)
def test_each_way_of_saving_gives_the_clean_table(name, saved):
    assert read_table(saved(SAME[name])).to_dict("list") == EXPECTED


def among_numbers(name, label):
    rows = "".join(f"{i / 7:.4f},{label if i == 199 else 'x'}\n" for i in range(200))
    return f"{name},kind\n{rows}"


@pytest.mark.parametrize(
    ("name", "label"),
    [("año", "Málaga"), ("t °C", "£3 deal"), ("m³", "€€€"), ("ação", "“Forlì”"), ("a", "Tromsø")],
)
def test_excels_western_code_page_is_read_from_a_single_word(name, label, saved):
    table = read_table(saved(among_numbers(name, label).encode("cp1252")))
    assert (table.columns[0], table["kind"][199]) == (name, label)


@pytest.mark.parametrize(
    ("encoding", "label"),
    [
        ("cp1250", "Białystok"),
        ("cp1251", "Омск"),
        ("shift_jis", "サイズ"),
        ("shift_jis", "大阪"),
        ("gbk", "广州"),
        ("euc_kr", "인천"),
    ],
)
def test_another_code_page_is_refused_rather_than_garbled(encoding, label, saved):
    path = saved(among_numbers("a", label).encode(encoding))
    with pytest.raises(InputError, match=r"Row 201 .*--encoding"):
        read_table(path)
    assert read_table(path, encoding=encoding)["kind"][199] == label


def test_one_damaged_byte_does_not_garble_a_file_of_utf_8(saved):
    with pytest.raises(InputError, match="--encoding"):
        read_table(saved(CLEAN.encode() + b"4,caf\xe9,5\n"))


def test_a_clean_file_is_read_exactly_and_quietly(saved):
    table = pd.DataFrame(np.random.default_rng(0).lognormal(0, 30, (300, 3)), columns=[*"abc"])
    with warnings.catch_warnings(action="error"):
        assert read_table(saved(table.to_csv(index=False))).equals(table)


def test_workbooks(tmp_path):
    path, table = tmp_path / "book.xlsx", pd.DataFrame(EXPECTED)
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["see the next sheet"]}).to_excel(
            book, sheet_name="About", index=False
        )
        table.to_excel(book, sheet_name="May", index=False, startrow=2, startcol=1)
        book.sheets["May"]["A1"] = "Trial 4"
    assert read_table(path).to_dict("list") == EXPECTED
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame({"a": [1.234, 2.345], "b": ["1,5", "2,5"]}).to_excel(book, sheet_name="June")
    with pytest.raises(InputError, match=r"'May', 'June'.*--sheet"):
        read_table(path)
    assert read_table(path, sheet="June").to_dict("list") == {"a": [1.234, 2.345], "b": [1.5, 2.5]}


def test_headers(saved):
    with pytest.warns(DataWarning, match="no header"):
        assert read_table(saved("1,a,2\n3,a,4\n")).to_dict("list")["x2"] == [2, 4]
    assert read_table(saved("1,5;2\n3,5;4\n")).to_dict("list") == {"x0": [1.5, 3.5], "x1": [2, 4]}
    assert read_table(saved("1,,\n4,5,6\n7,8,9\n"))["x0"].tolist() == [1, 4, 7]
    assert list(read_table(saved("a,2020\n1,2\n3,4\n"))) == ["a", "2020"]
    assert list(read_table(saved("400,500\n1,2\n"), header=True)) == ["400", "500"]
    assert read_table(saved("my x\n1,5\n2,5\n")).to_dict("list") == {"my x": [1.5, 2.5]}
    assert read_table(saved("a,b\ncar,gem\nnull,nan\n"))["b"].tolist() == ["gem", "nan"]


def test_the_target_is_found_loosely_and_its_gaps_are_reported(saved):
    with pytest.warns(DataWarning, match="1 row.* no 'Net Yield'.*row 3"):
        X, y = read_xy(saved(" Net Yield ,a\n1,2\nNA,4\n5,\n"), " net  YIELD")
    assert y.tolist() == [1, 5]
    assert X["a"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("2024-02-01", "2024-02-13T00:00:00Z", {}),
        ("01/02/2024", "13/02/2024", {}),
        ("2/1/24", "2/13/24 12:00 AM", {}),
        ("01.02.2024", "13.02.2024", {}),
        ("1-Feb-24", "February 13, 2024", {}),
        ("01/02/2024", "2024/02/13", {"dates": "day-first"}),
    ],
)
def test_dates(first, second, options, saved):
    table = read_table(saved(f"when;y\n{first};1\n;2\n{second};3\n"), **options)
    assert table["when"].tolist() == [pd.Timestamp(2024, 2, 1), pd.NaT, pd.Timestamp(2024, 2, 13)]


def test_years_of_two_digits_are_read_as_excel_reads_them(saved):
    table = read_table(saved("born,y\n06/15/55,1\n15-Jun-68,2\n06/15/29,3\n06/15/99,4\n"))
    assert table["born"].dt.year.tolist() == [1955, 1968, 2029, 1999]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (",y\n1990,2.1\n1991,2.5\n1992,3\n", {"x0": [1990, 1991, 1992], "y": [2.1, 2.5, 3]}),
        (",0\n1990,2.1\n1991,2.5\n", {"x0": [1990, 1991], "0": [2.1, 2.5]}),
        (",a,y\n1990,1,2\n1991,3,5\n", {"x0": [1990, 1991], "a": [1, 3], "y": [2, 5]}),
        (",a,y\n2,1,2\n1,3,5\n", {"a": [1, 3], "y": [2, 5]}),
    ],
)
def test_an_index_is_kept_unless_it_counts_the_rows(text, expected, saved):
    assert read_table(saved(text)).to_dict("list") == expected


def test_a_cell_of_several_lines_is_no_stray_quote(saved):
    table = read_table(saved('n,address,y\n1,"2, Elm Row\nEly, UK",3\n4,x,5\n'))
    assert table["address"][0] == "2, Elm Row\nEly, UK"


def test_options_settle_what_is_ambiguous(saved):
    path = saved("a;code\n1,234;01\n5,678;02\n")
    assert read_table(path, decimal=",")["a"].tolist() == [1.234, 5.678]
    assert read_table(path, decimal=".")["a"].tolist() == [1234, 5678]
    assert read_table(path, decimal=".", text=["code"])["code"].tolist() == ["01", "02"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title\n\na,y\n1,2\noops,4\n5,6\n", "row 5, column 'a', 'oops' is not a number"),
        ("a,y\nkg,m\n1,2\n3,4\n", "Rows 1 and 2 could each be the header"),
        ("a,y\n1,5,2,5\n3,5,4,5\n", "Row 2 has 4 cell.*row 1 has 2"),
        ("a,y\n1,2\n1e999,4\n", "row 3, column 'a', '1e999' is infinite"),
        ("a;y\n1,234;2\n5,678;4\n", "row 2, column 'a'.*--decimal"),
        ("a;y\n1,5;2\n2,5;2\n2.5;4\n", "row 4, column 'a'.*decimal point among"),
        ("a,y\n01/02/2024,1\n03/04/2024,2\n", "row 2, column 'a'.*--dates"),
        ("a,y\n13/02/2024,1\n31/02/2024,2\n", "row 3, column 'a'.*not a date"),
        ("a;y\n1.6;3.780\n2.0;920\n", "row 2, column 'y', '3.780'.*--decimal"),
        ("a\ty\n1,6\t3,785\n2,0\t920\n", "row 2, column 'y', '3,785'.*--decimal"),
        ("a;y\n1.234;2\n", "row 2, column 'a'.*--decimal"),
        ('a,b,y\n1,oak,2\n3,",4\n5,elm,6\n7,",8\n', "Rows 3 and 5 each have a stray quote"),
        ('y,b\n1,oak\n3,"\n7,"\n', "Rows 3 and 4 each have a stray quote"),
        ('a,b,y\n1,"big,2\n3,nail 2",4\n', "Rows 2 and 3 each have a stray quote"),
        ("a,y\n$12,1\n€15,2\n$9,3\n", "row 3, column 'a', '€15' is not in"),
        ("a,y\n12%,1\n15,2\n9%,3\n", "row 3, column 'a', '15' is not in %"),
        ("a,y\n13/12/29,1\n13/01/30,2\n", "row 3, column 'a'.*year in full"),
        ("a,y\n24-01-15,1\n24-02-20,2\n23-12-31,3\n", "row 2, column 'a'.*year first"),
        ("a,b,y\n1,2,3\n4,5\n6,7,8\n", "Row 3 has 2 cell"),
        ("a,b,y\n1,2,3\n4,5,5,6\n6,7,8\n", "Row 3 has 4 cell"),
        ('a,y\n1,2\n"3,4\n5,6\n', "Row 3 has a stray quote"),
        ("a,a,y\n1,2,3\n", "More than one column is named 'a'"),
        ("a,y\n1,red\n2,blue\n", "'y', must hold numbers.*--target"),
        ("y\n1\n2\n", "only the column 'y'"),
        ("a,y\n", "no rows"),
        (" \n", "empty"),
        (b"\xd0\xcf\x11\xe0\0\0", "not a text table"),
        (b"PK\x03\x04 cut", "not a readable xlsx"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(content, message, saved):
    with pytest.raises(InputError, match=f"table.csv: .*{message}"):
        read_xy(saved(content))


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS", "MAX_COLUMNS"])
def test_a_table_past_a_limit_is_refused(limit, saved, monkeypatch):
    monkeypatch.setattr(cells, limit, 200)
    with pytest.raises(InputError, match="limit"):
        read_table(saved(gzip.compress(b"1," * 300)))


PIECES = [
    *',;\t "\n\n\r',
    "a",
    "1",
    "2.5",
    "1,234",
    "01/02/24",
    "2024-01-01",
    "NA",
    "-",
    "%",
    "\xe9",
]


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_file_is_refused_or_read(saved, pieces):
    try:
        X, y = read_xy(saved("".join(pieces)))
    except InputError:
        return
    assert len(X) == len(y) > 0
    assert np.isfinite(y).all()
