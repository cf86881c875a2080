"""Tables that could be misread in silence, and the forms of file beyond CSV."""

import datetime as dt
import io
import re
import sys
import warnings
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpcore.discover.read import cells
from gpcore.discover.read.reader import features_and_target, opened, read_table
from gpcore.errors import DataWarning, InputError
from gpcore.model.columns import Origin
from gpcore.model.schema import Schema

pytestmark = pytest.mark.filterwarnings("ignore::gpcore.errors.DataWarning")


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(*rows):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def edited(workbook, changes):
    """The bytes of an xlsx file, with these replacements in its XML."""
    content = io.BytesIO()
    with zipfile.ZipFile(workbook) as old, zipfile.ZipFile(content, "w") as new:
        for name in old.namelist():
            part = re.sub(rb"<v ?/>|<v></v>", b"", old.read(name))
            for before, after in changes.items():
                part = part.replace(before, after)
            new.writestr(name, part)
    return content.getvalue()


def read_xy(path, target=None, *, ignored=(), aside=(), classes=False, **options):
    """As `gpcore fit` reads a file."""
    with opened(path, options) as file:
        X, y = features_and_target(file, target, ignored=ignored, aside=aside, classes=classes)
    return X.reset_index(drop=True), y.reset_index(drop=True)


def quietly(read, *arguments, **options):
    with warnings.catch_warnings(action="error"):
        return read(*arguments, **options)


def test_points_that_may_separate_thousands(saved):
    path = saved("m;eur\n12.500;950\n7.000;1.240\n")
    with pytest.raises(InputError, match=r"row 2, column 'm', '12.500'.*--decimal"):
        read_table(path)
    assert read_table(path, decimal=",").to_dict("list") == {"m": [12500, 7000], "eur": [950, 1240]}
    assert read_table(path, decimal=".")["m"].tolist() == [12.5, 7]
    for shown in ("1.000.000", "0,5"):
        assert read_table(saved(f"m;eur\n12.500;{shown}\n7.000;3\n"))["m"].tolist() == [12500, 7000]


@pytest.mark.parametrize("text", ["km\ty\n12.345\t2\n7.250\t3\n", "km\n12.345\n"])
def test_a_point_that_a_spreadsheet_may_have_put_between_thousands_is_refused(text, saved):
    with pytest.raises(InputError, match=r"row 2, column 'km', '12.345'.*--decimal"):
        read_table(saved(text))


@pytest.mark.parametrize(
    "text", ["m,y\n1.230,2\n", "m y\n1.234 2\n", "m;y\n1.230;0.500\n", "m,y\n1.125,0.5\n2500,1\n"]
)
def test_a_plain_point_is_a_decimal_point(text, saved):
    assert quietly(read_table, saved(text))["m"][0] < 2


def test_a_schema_learns_how_its_file_was_spelt(saved):
    X, _ = read_xy(saved("n;m;day;iso;y\n1;2,5;13/02/2024;2024-01-01;1\n2;3;01/03/2024;;2\n"))
    assert dict(Schema.learn(X.iloc[:1]).spellings) == {"n": ",", "m": ",", "day": "day-first"}
    assert Schema.learn(read_table(saved("n,m\n1,2.5\n"))).spellings == ()


def test_features_remember_where_they_stood_in_the_file(saved):
    X, _ = read_xy(saved(",y,,note,a\n0,2,,p,1\n1,5,,q,3\n"), "y", ignored=["note"])
    assert Origin.of(X).header == ["", "y", "", "note", "a"]


SHOPS = "North,10,1.5\nSouth,20,2.25\nNorth,15,4\nSouth,12,3\n"


@pytest.mark.parametrize(
    ("rows", "row"),
    [
        (SHOPS + "Total,57,10.75\n", 6),
        (SHOPS + "Grand total:,99,99\n", 6),
        (SHOPS + "Yhteensä,57,10.75\n", 6),
        (SHOPS + ",57,10.75\n", 6),
        (SHOPS + "Total,57,10.75\nAverage,14.25,2.69\n", 6),
        (SHOPS + "Mean,14.3,2.7\nSD,4.3,1.1\nn,4,4\n", 6),
        ("TOTAL,57,10.75\n" + SHOPS, 2),
        (SHOPS.replace("25\n", "25\nSubtotal,30,3.75\n") + "Subtotal,27,7\nTotal,57,10.75\n", 4),
        (SHOPS.replace("25\n", "25\n#North,99,99\n"), 4),
        (SHOPS.replace("25\n", "25\n# checked by Ann\n"), 4),
        ("# North,99,99\n" + SHOPS, 2),
    ],
)
def test_totals_and_comments_are_left_out_and_reported(rows, row, saved):
    with pytest.warns(DataWarning, match=f"left out.* row {row}"):
        X, y = read_xy(saved("shop,staff,sales\n" + rows))
    assert y.tolist() == [1.5, 2.25, 4, 3]
    assert list(X["shop"].cat.categories) == ["North", "South"]
    assert read_xy(saved("shop,staff,sales\n" + rows), ignored=["shop"])[1].tolist() == y.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "brand,y\nShell,1.7\nTotal,1.8\nEsso,1.6\nTotal,1.9\n",
        "grade,y\nGood,9\nPoor,1\nGood,8\nAverage,4\n",
        "name,y\nAnn,9\nBo,7\nMax,9\nEve,4\n",
        "a,y\n1,1\n1,1\n2,2\n4,4\n8,8\n16,16\n",
        "a,y\n1,2\n2,4\n3,6\n",
        "colour,y\n#ff0000,1\n#00ff00,2\nnone,7\n",
        "part,y\nbolt,1\n#10 screw,2\nnut,7\nbolt,3\n",
        "a,y\n1,1\n#N/A,2\n5,9\n",
    ],
)
def test_rows_that_only_look_like_totals_or_comments_stay(text, saved):
    assert len(quietly(read_table, saved(text))) == text.count("\n") - 1


def test_comments_between_spaces_and_labels_that_start_like_one(saved):
    assert read_table(saved("# a y\n1 2\n# 9 9\n3 5\n")).to_dict("list") == {
        "a": [1, 3],
        "y": [2, 5],
    }
    path = saved("pen,y\nbiro,1\n#2,5\nbiro,3\n")
    assert read_table(path, text=["pen"])["pen"].tolist() == ["biro", "#2", "biro"]


def test_an_id_is_left_out_and_a_padded_code_is_a_label(saved):
    rows = "".join(f"{i + 100},{i * i},{1990 + i},0{i % 3}10,{i % 4}\n" for i in range(12))
    path = saved("case,order_id,year,post code,y\n" + rows)
    with pytest.warns(DataWarning) as caught:
        X, _ = read_xy(path)
    assert list(X) == ["year", "post code"] and X["post code"][0] == "0010"
    fixes = '--number "post code"', "--number case", "--number order_id", "--ignore year"
    assert all(fix in str(caught[0].message) for fix in fixes)
    X, _ = quietly(
        read_xy, path, ignored=["year"], aside=["order_id"], number=["case", "post code"]
    )
    assert list(X) == ["case", "order_id", "post code"] and X["post code"][0] == 10


def test_a_code_for_a_gap_is_a_gap(saved):
    rows = [
        f"{i % 7 - 3 if i % 12 != 4 else 9999},{5000 * i if i % 9 else -999}\n"
        for i in range(1, 25)
    ]
    path = saved("a,y\n" + "".join(rows))
    with pytest.warns(DataWarning, match=r"(?s)9999 is likely a code.*-999 is likely a code"):
        X, y = read_xy(path)
    assert (len(y), y.min(), X["a"].isna().sum()) == (22, 5000, 2)
    assert Schema.learn(X).encode({"a": np.array([9999.0, 2])}).tolist() == [[0, 2]]
    assert read_xy(path, number=["y"])[1].min() == -999
    prices = quietly(read_table, saved("a,y\n199,-99\n299,-5\n999,40\n999,7\n"))
    assert not prices.isna().any(axis=None)


def test_labels_that_differ_only_in_case_are_one_level(saved):
    rows = "Paris,AA,Yes\nParis,Aa,yes\nPARIS,AA,No\nLyon,Aa,no\nLyon,aa,No\nParis,AA,no\n"
    with pytest.warns(DataWarning, match="'PARIS' is 'Paris'"):
        X, y = read_xy(saved("town,gene,y\n" + rows), classes=True)
    assert y.tolist() == ["Yes", "Yes", "No", "No", "No", "No"]
    assert list(X["town"].cat.categories) == ["Lyon", "Paris"]
    assert list(X["gene"].cat.categories) == ["AA", "Aa", "aa"]


def test_ignored_columns_may_hold_anything(saved):
    path = saved("a,y,note\n1,2,3\n4,5,oops\n6,7,8\n")
    assert read_xy(path, ignored=["note"])[1].tolist() == [2, 5, 7]
    with pytest.raises(InputError, match="'y', cannot be ignored"):
        read_xy(path, "y", ignored=["y"])


def test_a_text_target_gives_labels(saved):
    path = saved("a,y\n1,yes\n2,\n3,no\n4,NA\n")
    X, y = read_xy(path, classes=True)
    assert (X["a"].tolist(), y.tolist()) == ([1, 3], ["yes", "no"])
    assert list(y.cat.categories) == ["no", "yes"]
    assert read_xy(saved("a,y\n1,01\n2,2\n"), classes=True, text=["y"])[1].tolist() == ["01", "2"]


@pytest.mark.parametrize("form", ["{} kg", "R$ {},50"])
def test_measurements_with_a_unit_are_not_taken_for_labels(form, saved):
    rows = "".join(f"{form.format(i)};A{i};{36 + i % 2} months;₹{i}\n" for i in range(8))
    path = saved("w;part;term;y\n" + rows)
    with pytest.raises(InputError, match=r"row 2, column 'w'.*unit.*--text"):
        read_table(path)
    assert read_table(path, text=["w"])["y"].tolist() == list(range(8))


def test_na_among_codes_is_a_label(saved):
    path = saved("sex,region\nF,EMEA\nNA,NA\nM,APAC\nF,NA\n")
    X, y = read_xy(path, classes=True)
    assert y.tolist() == ["EMEA", "NA", "APAC", "NA"]
    assert X["sex"].isna().tolist() == [False, True, False, False]


def test_an_ods_workbook(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'.format
    rows = "".join(f"<table:table-row>{cell(x)}{cell(x / 2)}</table:table-row>" for x in (3, 5))
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="One">{rows}</table:table>')
    assert read_table(tmp_path / "book.ods").to_dict("list") == {"x0": [3, 5], "x1": [1.5, 2.5]}


def test_encodings(saved):
    path = saved("Stück,y\n1,2\n".encode("cp850"))
    assert list(quietly(read_table, path, encoding="cp850")) == ["Stück", "y"]
    path = saved("é,y\nà,1\n".encode() + b"\xe0,2\n")
    with pytest.raises(InputError, match="Row 3 is not valid utf-8"):
        read_table(path, encoding="utf-8")
    for name in ("klingon", "base64"):
        with pytest.raises(InputError, match=f"Unknown --encoding '{name}'"):
            read_table(path, encoding=name)
    assert list(read_table(saved("a,y\n1,2\n".encode("utf-8-sig")), encoding="utf-8")) == ["a", "y"]


@pytest.mark.parametrize(
    "text",
    [
        '"dose" "site" "y"\n"1" 0.5 "a b" 3\n"2" NA NA 4\n"3" 2 "c" 5\n',
        '"dose","site","y"\n"p",0.5,"a b",3\n"q",NA,NA,4\n"r",2,"c",5\n',
        "dose\tsite\ty\n7\t0.5\ta b\t3\n8\tNA\tNA\t4\n11\t2\tc\t5\n",
    ],
)
def test_tables_written_by_r(text, saved):
    table = read_table(saved(text))
    assert table.iloc[[0, 2]].to_dict("list") == {
        "dose": [0.5, 2],
        "site": ["a b", "c"],
        "y": [3, 5],
    }
    assert table.iloc[1].isna().tolist() == [True, True, False]


def test_a_split_number_is_not_taken_for_row_names(saved):
    with pytest.raises(InputError, match="Row 2 has 3 cell"):
        read_table(saved("a,y\n1,2,5\n2,4,5\n"))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("é;y\n1,5;2\n".encode("utf-16"))))
    assert read_table("-").to_dict("list") == {"é": [1.5], "y": [2]}
    with pytest.raises(InputError, match="standard input: It is empty"):
        read_table("-")


def test_parquet(tmp_path, saved, monkeypatch):
    path = tmp_path / "table.parquet"
    columns = {
        "n": [1, None],
        "price": [Decimal("1.250"), Decimal("2.500")],
        "town": ["Bath", None],
        "code": pa.array(["01", "02"]).dictionary_encode(),
        "day": [dt.date(2024, 2, 1), None],
        "took": [dt.timedelta(hours=6), dt.timedelta(days=2)],
        "new": [True, None],
        "tags": [[1], [2, 3]],
    }
    pq.write_table(pa.table(columns), path)
    table = read_table(path)
    first = [1, 1.25, "Bath", "01", pd.Timestamp(2024, 2, 1), 0.25, 1, "[1]"]
    assert table.iloc[0].tolist() == first
    assert list(table.columns[table.iloc[1].isna()]) == ["n", "town", "day", "new"]
    pd.DataFrame({"y": [0.1, 0.2]}, pd.Index([5, 7], name="x")).to_parquet(path)
    assert read_table(path).to_dict("list") == {"x": [5, 7], "y": [0.1, 0.2]}
    with pytest.raises(InputError, match="not a readable Parquet"):
        read_table(saved(path.read_bytes()[:-9]))
    monkeypatch.setattr(cells, "MAX_CELLS", 3)
    with pytest.raises(InputError, match="limit"):
        read_table(path)


@pytest.mark.parametrize(
    ("cell", "hours"),
    [
        ("12:30", 12.5),
        ("10:00 am", 10),
        ("12:15 AM", 0.25),
        ("1:30:00 p.m.", 13.5),
        ("09:00 UTC", 9),
        ("36:45:00", 36.75),
        ("-0:30", -0.5),
        ("1 days 02:00:00", 26),
    ],
)
def test_times_and_durations_count_in_days(cell, hours, saved):
    with pytest.warns(DataWarning, match="count in days"):
        table = read_table(saved(f"t,y\n{cell},1\n,2\n6:00,4\n"))
    np.testing.assert_allclose(table["t"] * 24, [hours, np.nan, 6])


@pytest.mark.parametrize(
    "cell",
    [
        "2024-02-13 22:30:00 UTC",
        "2024-02-13 10:30 pm",
        "2024-02-13 23:30:00 +0100",
        "13/02/2024 10:30 pm",
        "13.02.2024 22:30:00.000 GMT",
        "Feb 13, 2024, 5:30 PM -05:00",
    ],
)
def test_dates_with_times_and_zones(cell, saved):
    table = read_table(saved(f"when;y\n{cell};1\n2024-01-01;2\n"))
    assert table["when"].tolist() == [pd.Timestamp(2024, 2, 13, 22, 30), pd.Timestamp(2024, 1, 1)]


@pytest.mark.parametrize(
    ("cell", "message"), [("13/02/2024 10:30 CST", "offset"), ("13/02/2024 25:00", "time of day")]
)
def test_a_time_that_cannot_be_placed_is_refused(cell, message, saved):
    with pytest.raises(InputError, match=f"row 2, column 'when'.*{message}"):
        read_table(saved(f"when,y\n{cell},1\n"))


def test_times_mislead_neither_the_delimiter_nor_the_header(saved):
    table = read_table(saved("when\tok\n2024-01-15 12:30:00\tno\n2024-01-16 09:00:00\tyes\n"))
    assert table["when"].dt.hour.tolist() == [12, 9]
    assert list(read_table(saved("site,08:00,09:00\np,1,2\nq,3,5\n"))) == ["site", "08:00", "09:00"]
    assert read_table(saved("6:00,1\n12:00,2\n"))["x0"].tolist() == [0.25, 0.5]


def test_a_workbooks_times_and_durations(workbook):
    path = workbook(
        ["start", "took"],
        [dt.time(6), dt.timedelta(hours=36)],
        [dt.time(18), dt.timedelta(hours=3)],
    )
    assert read_table(path).to_dict("list") == {"start": [0.25, 0.75], "took": [1.5, 0.125]}


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    table = pd.DataFrame({"site": [*"ppqq"], "dose": [5, 5, 9, 9], "tube": [1, 2, 1, 2]})
    table["y"] = [0.5, 0.7, 1.1, 1.4]
    table.set_index(["site", "dose", "tube"]).to_excel(tmp_path / "book.xlsx", merge_cells=True)
    assert read_table(tmp_path / "book.xlsx").to_dict("list") == table.to_dict("list")


def test_formulas_with_no_stored_value(workbook, saved):
    path = workbook(["a", "twice", "y"], [1, "=A2*2", 5], [2, "=A3*2", 7])
    with pytest.raises(
        InputError, match=r"row 2, column 'twice', '=A2\*2'.*saved by a spreadsheet"
    ):
        read_xy(path)
    assert read_xy(path, ignored=["twice"])[1].tolist() == [5, 7]

    # XlsxWriter stores 0 for each, and asks for the workbook to be calculated.
    with pytest.raises(InputError, match="saved by a spreadsheet"):
        read_table(saved(edited(path, {b"*2</f>": b"*2</f><v>0</v>"})))

    # As a spreadsheet saves them: one gave 0, and the other gave "".
    changes = {b'<c r="B3"': b'<c r="B3" t="str"', b"A2*2</f>": b"A2*2</f><v>0</v>"}
    changes |= {b' fullCalcOnLoad="1"': b""}
    np.testing.assert_array_equal(read_table(saved(edited(path, changes)))["twice"], [0, np.nan])


def test_escapes_date_formats_and_strict_xml(workbook, saved):
    path = workbook(
        ["gross_x000D_\npay", "day"], [1, dt.date(2024, 2, 1)], [2, dt.date(2024, 2, 3)]
    )
    changes = {
        b'numFmtId="164" fontId': b'numFmtId="31" fontId',  # a date, in East Asian Excel
        b"schemas.openxmlformats.org/spreadsheetml/2006": b"purl.oclc.org/ooxml/spreadsheetml",
        b"schemas.openxmlformats.org/officeDocument/2006": b"purl.oclc.org/ooxml/officeDocument",
    }
    table = read_table(saved(edited(path, changes)))
    assert list(table) == ["gross\r\npay", "day"]
    assert table["day"].dt.day.tolist() == [1, 3]


def test_a_cell_in_the_far_corner_is_refused_before_the_sheet_is_loaded(workbook, saved):
    with pytest.raises(InputError, match="limit"):
        read_table(saved(edited(workbook(["a", "y"], [1, 2]), {b'r="B2"': b'r="ZZ999999"'})))
