"""One odd cell changes no other cell's value, and costs no row."""

import random
import re
from datetime import date

import pytest

import dq_plugin as dq
from dq_plugin.db.errors import DataError
from dq_plugin.loading import load_as_found

_RNG = random.Random(0)
AMOUNTS = [f"{_RNG.randrange(1000, 99999):,}" for _ in range(200)]
DATES = [f"{_RNG.randint(1, 12):02}/{_RNG.randint(1, 12):02}/2024" for _ in range(200)]
MEMBERS = [str(_RNG.randrange(10**11, 10**12)) for _ in range(200)]


@pytest.fixture
def write(tmp_path):
    def write(separator=",", **columns):
        rows = [columns, *zip(*columns.values(), strict=True)]
        rows = [[i or "id", *(f'"{x}"' for x in row)] for i, row in enumerate(rows)]
        (tmp_path / "t.csv").write_text("\n".join(separator.join(map(str, row)) for row in rows))
        return tmp_path / "t.csv"

    return write


@pytest.mark.parametrize(
    ("usual", "odd", "separator"),
    [
        *((AMOUNTS, ["12,5"], separator) for separator in ",;\t"),
        (AMOUNTS[:5], ["12,5"], ","),
        (AMOUNTS, ["12,5", "7,25"], ";"),
        ([f"${x}" for x in AMOUNTS[:5]], ["$12,5"], "\t"),
        ([x.replace(",", ".") for x in AMOUNTS], ["12.5"], ";"),
        (DATES[:20], ["13/01/2024"], ","),
        (DATES, ["01/13/2024", "01/14/2024"], ","),
    ],
)
def test_a_few_cells_do_not_decide_for_many(read, write, usual, odd, separator):
    with pytest.raises(
        DataError, match=rf"(?s)only '.?{odd[0].strip('$')}' \(data row {len(usual) + 1}\).* --d"
    ):
        read(write(separator, x=usual + odd))


def test_nor_do_they_decide_for_another_column(read, write):
    with pytest.raises(DataError, match=r"""Column "paid" .* only '12,5' \(data row 200\) in "units" """):
        read(write("\t", paid=AMOUNTS, units=["1"] * 199 + ["12,5"]))


def test_the_users_word_decides(read, write):
    path = write(x=[*DATES, "13/01/2024"], y=[*AMOUNTS, "12,5"])
    found, _ = read(path, date_format="%d/%m/%Y", decimal=",")
    assert (found["x"][-1], found["y"][-1]) == (date(2024, 1, 13), 12.5)
    found, notes = read(path, date_format="%m/%d/%Y", decimal=".")
    assert (found["x"][:-1], found["y"][:-1]) == (DATES, AMOUNTS)
    assert "'13/01/2024' (data row 201)" in notes[0]


@pytest.mark.parametrize(
    ("cells", "separator", "last"),
    [
        ([*AMOUNTS, "1,234,567"], "\t", 1234567),
        ([*AMOUNTS, "1,234.50"], ",", 1234.5),
        ([*AMOUNTS, "0,125"], ";", 0.125),
        ([*AMOUNTS[:20], "12,5"], ";", 12.5),
        ([*AMOUNTS, *["12,5"] * 10], ",", 12.5),
        ([*["12"] * 200, "12,5"], ",", 12.5),
        ([f"{day:02}/01/2024" for day in range(1, 14)], ",", date(2024, 1, 13)),
    ],
)
def test_cells_that_are_no_slips_decide(read, write, cells, separator, last):
    assert read(write(separator, x=cells))[0]["x"][-1] == last


def test_other_columns_back_a_lone_cell(read, write):
    assert read(write(x=[*DATES, "13/01/2024"], y=["31/01/2024"] * 201))[0]["x"][-1] == date(2024, 1, 13)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("member_no", ["12", "1.23457E+11"]),
        ("member_no", ["1,23457E+11", "4E+11"]),
        ("claim_id", ["12", "1.23457E+11"]),
        ("x", [*MEMBERS, "1.2E+11"]),
        ("x", ["1.23457E+12", "4.5E+12"]),
    ],
)
def test_a_shortened_identifier_is_refused(read, write, name, cells):
    path = write(**{name: cells})
    with pytest.raises(DataError, match=rf"(?s)E\+1.* spreadsheet has dropped.*--text {name}"):
        read(path)
    assert read(path, text=name)[0][name] == cells


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("revenue", [*MEMBERS, "1.23457E+11"]),
        ("x", ["98765432101", "1.23457E+11"]),
        ("x", ["6.02E+23", "1.2E+23"]),
        ("x", ["0.5", "1.23457E+11"]),
    ],
)
def test_a_quantity_may_have_an_exponent(read, write, name, cells):
    assert read(write(**{name: cells}))[0][name] == list(map(float, cells))


def test_a_first_batch_quarantines_a_shortened_identifier(con, write):
    assert dq.ingest(con, "t", write(member_no=[*MEMBERS, "1.23457E+11"])).quarantined == 1
    assert con.execute("SELECT member_no::VARCHAR FROM t").fetchall() == [(x,) for x in MEMBERS]


@pytest.mark.parametrize(
    "column",
    [
        {"amount": [*AMOUNTS, "12,5"]},
        {"served": [*DATES, "13/01/2024"]},
        {"member_no": [*MEMBERS, "1.23457E+11"]},
    ],
)
def test_a_scan_finds_the_cell(con, write, column):
    load_as_found(con, "t", write(**column))
    dq.scan(con, "t")
    assert con.execute("SELECT value FROM t_findings").fetchall() == [
        (cells[-1],) for cells in column.values()
    ]


@pytest.mark.parametrize(
    "rows",
    [
        '2,"Big pipe,20\n3,Nut,30\n4,Pipe 12",40',
        '2,"Big pipe,20\n3,Pipe 12",30',
        '2,"Big pipe,20\n\n3,Nut,oops\n4,Nut,NA\n5,"",\n6,Pipe 12",40',
        '2,Pipe,"20\n3,Nut,30\n4,Pipe 12",40',
        '"2,Pipe,20\n3",Nut,30',
        '2,",20\n3,",30',
    ],
)
@pytest.mark.parametrize("separator", ",|")
def test_stray_quotes_swallow_no_rows(con, tmp_path, rows, separator):
    path = tmp_path / "t.csv"
    path.write_text(f"id,item,paid\n1,Bolt,10\n{rows}\n7,Cap,70\n8,Cap,80\n".replace(",", separator))
    fault = f"Line 3 .* closes on line {3 + rows.count(chr(10))}"
    for reader in (dq.load, dq.ingest):
        with pytest.raises(DataError, match=fault):
            reader(con, "t", path)
    assert re.search(fault, str(load_as_found(con, "t", path)))


@pytest.mark.parametrize(
    "text",
    [
        "12 High St, Flat 3\nLeeds, UK",
        "Flat 3,\n12, High St",
        "Dear Ann,\n\nthanks, and so on,\nBob",
        "a,b,c\nd,e,f\ng,h,i",
        '{\n"a": 1,\n"b": [1,2]\n}',
    ],
)
def test_a_real_value_may_span_lines(table, text):
    columns = {"id": ["1", "2", "3"], "note": ["x", text, "y"], "paid": ["10", "20", "30"]}
    assert table(columns)[0]["note"] == columns["note"]


def test_a_line_break_in_a_value_becomes_lf(table):
    assert table({"id": ["1"], "note": ["a\r\nb\rc\nd"]})[0]["note"] == ["a\nb\nc\nd"]


def test_a_value_that_holds_rows_needs_the_users_word(table):
    columns = {"id": ["1", "2"], "note": ["x", "y\n5,a\n6,b"]}
    with pytest.raises(DataError, match="--multiline"):
        table(columns)
    assert table(columns, multiline=True)[0]["note"] == columns["note"]


def test_among_real_line_breaks_it_takes_more_signs(table):
    notes = ["12 High St\nLeeds", "Flat 3,7\nAustin,TX"]
    assert table({"name": ["Ann", "Bob"], "note": notes, "paid": ["1", "2"]})[0]["note"] == notes
    with pytest.raises(DataError, match="Line 4 "):
        table({"id": ["1", "2"], "note": [notes[0], "Pipe,20\n3,Nut"], "paid": ["1", "2"]})
