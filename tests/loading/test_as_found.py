"""Loading for a scan refuses no cell, and hides none behind a type."""

import csv
from datetime import datetime

import openpyxl
import pytest

from dq_plugin.db.errors import DataError
from dq_plugin.loading import load_as_found

STAY_TEXT = [
    ("01/02/2024", "03/04/2024", "05/06/2024"),
    ("01/02/24", "13/04/24", "05/06/24"),
    ("1", "NA", "3"),
    ("2024-01-01", "N/A", "2024-01-03"),
    ("1.5", "nan", "2"),
    ("0.05", "0.05%", "0.07"),
    ("5%", "0", "7%"),
    ("12", "$12", "13"),
    ("$12", "12 $", "$13"),
    ("1,234.5", "1234.5", "12"),
    ("-1", "(2)", "3"),
    ("+1", "2", "3"),
    ("123456789012", "1.23457E+11", "123456789013"),
    ("2024-01-01", "2024/01/02", "2024-01-03"),
    ("2024-01-01", "2024-1-2", "2024-01-03"),
    ("2024-01-01", "2024-01-02 10:00:00", "2024-01-03"),
    ("13 Jan 2024", "14 January 2024", "15 May 2024"),
    ("13-Jan-2024", "14-JAN-2024", "15-Jan-2024"),
    ("true", "TRUE", "false"),
]
TYPED = {
    ("1", "-20", ""): "BIGINT",
    ("12", "12.5", "1e-05"): "DOUBLE",
    ("$1,234.50", "($12.00)", "$0.00"): "DOUBLE",
    ("+1.5", "-2", "0"): "DOUBLE",
    ("5%", "-12.5%", "0%"): "DOUBLE",
    ("2024-1-2", "2024-11-25", "2024-3-10"): "DATE",
    ("1 May 2024", "14 June 2024", "15 January 2024"): "DATE",
    ("2024-01-02 00:00:00", "2024-11-25 10:11:12.5", "2024-11-25 01:00:00"): "TIMESTAMP",
    ("True", "False", "True"): "BOOLEAN",
}


def written(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def test_a_column_is_typed_only_if_it_is_written_in_one_way(shared, tmp_path):
    columns = [*STAY_TEXT, *TYPED]
    rows = list(zip(*columns, strict=True))
    path = written(tmp_path / "t.csv", [[f"v{i}" for i in range(len(columns))], *rows])
    loaded = load_as_found(shared, "t", path, replace=True, footer=0)
    assert (
        dict(zip(columns, loaded.columns.values(), strict=True))
        == dict.fromkeys(STAY_TEXT, "VARCHAR") | TYPED
    )
    kept = len(STAY_TEXT)
    assert [row[:kept] for row in shared.execute("FROM t").fetchall()] == [row[:kept] for row in rows]
    assert any("is ambiguous" in note for note in loaded.notes)


def test_numbers_that_read_two_ways_stay_text(shared, tmp_path):
    path = written(tmp_path / "t.csv", [("a", "b"), ("1,234", "x"), ("5", "y")])
    assert load_as_found(shared, "t", path, replace=True).columns["a"] == "VARCHAR"


def test_settings_are_those_of_load(shared, tmp_path):
    path = written(tmp_path / "t.csv", [("a", "b", "c"), ("1", "?", "01/02/24"), ("NA", "2", "03/04/24")])
    loaded = load_as_found(shared, "t", path, replace=True, null="NA", date_format="%d/%m/%y")
    assert loaded.columns == {"a": "BIGINT", "b": "VARCHAR", "c": "DATE"}


def test_a_total_is_left_out_and_odd_rows_are_kept(shared, tmp_path):
    rows = [
        ("name", "amount"),
        ("a", 1),
        ("b", 20),
        ("c",),
        ("d", 4, "x"),
        ("e", 5),
        ("Total", 30),
        ("Printed",),
    ]
    loaded = load_as_found(shared, "t", written(tmp_path / "t.csv", rows), replace=True)
    assert shared.execute("SELECT list(name), list(column3) FROM t").fetchall() == [
        (list("abcde"), [None, None, None, "x", None])
    ]
    for words in ("looks like a total, and 1 row below", "Kept 2 rows", '"column3"'):
        assert words in str(loaded)


def test_what_is_no_table_is_still_refused(shared, tmp_path):
    for content in (b"", b"a,b\n\xff\xfe,1\n", b"a,b,c\n1,2\n3,4\n"):
        (tmp_path / "t.csv").write_bytes(content)
        with pytest.raises(DataError):
            load_as_found(shared, "t", tmp_path / "t.csv", replace=True)


def test_workbooks_and_json(shared, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["seen", "paid", "rate"])
    book.active.append([datetime(2024, 1, 1), 1234.5, 0.05])
    book.active.append([datetime(2024, 1, 2, 9, 30), 7, "5%"])
    book.save(tmp_path / "t.xlsx")
    loaded = load_as_found(shared, "t", tmp_path / "t.xlsx", replace=True)
    assert loaded.columns == {"seen": "TIMESTAMP", "paid": "DOUBLE", "rate": "VARCHAR"}
    (tmp_path / "t.json").write_text('[{"a": 1, "b": "2024-01-01"}, {"a": "NA", "b": "2024/01/02"}]')
    load_as_found(shared, "t", tmp_path / "t.json", replace=True)
    assert shared.execute("FROM t").fetchall() == [("1", "2024-01-01"), ("NA", "2024/01/02")]
