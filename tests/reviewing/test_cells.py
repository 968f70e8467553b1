"""Values survive a workbook, and only an edit is a correction."""

import datetime
from zipfile import ZipFile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dq_plugin as dq
from dq_plugin.db.errors import DataError
from dq_plugin.reviewing.cells import correction, is_unchanged
from dq_plugin.reviewing.reading import read_workbook
from dq_plugin.reviewing.stamps import Origin, Stamp
from dq_plugin.reviewing.xlsx import Row, Sheet, write_workbook
from tests.reviewing import awkward
from tests.reviewing.sheets import reviewing


@pytest.fixture(scope="module")
def scanned():
    with dq.connect() as con:
        awkward.create(con)
        yield con


@pytest.fixture
def table(scanned):
    scanned.begin()
    yield scanned
    scanned.rollback()


def wrong_cells(con):
    return con.execute(
        "SELECT key, column_name, corrected FROM _dq_scan_t_answers WHERE wrong ORDER BY ALL"
    ).fetchall()


@pytest.mark.parametrize("program", ["openpyxl", "LibreOffice"])
def test_only_the_edited_cells_count_as_corrected(table, tmp_path, program):
    path = awkward.SAVED
    if program == "openpyxl":
        awkward.review(table, path := tmp_path / "review.xlsx")
    table.execute("SET TimeZone = 'Asia/Tokyo'")
    imported = dq.import_verdicts(table, path)
    assert (imported.checked, imported.cleared, imported.notes) == (32, 29, [])
    assert wrong_cells(table) == [
        ("1", "bigint", ""),
        ("1", "date", "2026-12-01"),
        ("1", "double", "2.5"),
        ("1", "text", "007"),
    ]
    assert table.execute("SELECT count(note) FROM dq_verdicts").fetchall() == [(0,)]


def test_text_stays_text_and_numbers_keep_their_digits(table, tmp_path):
    dq.export_failures(table, path := tmp_path / "review.xlsx", questions=99)
    with ZipFile(path) as archive:
        assert not any(b"<f>" in archive.read(name) for name in archive.namelist())
    with reviewing(path) as sheets:
        sheet = sheets["t questions"]
        for key, text in enumerate(awkward.TEXTS[:11]):
            cell = sheet.row(key)["text"]
            assert (cell.value, cell.data_type, cell.number_format) == (text, "s", "@")
        assert [sheet.row(key)["bigint"].value for key in (0, 1)] == ["9007199254740993", -999999999999999]
        assert [sheet.row(key)["decimal"].value for key in (0, 1)] == [1.5, "12345678.1234567891"]
        assert [sheet.row(key)["date"].value for key in (0, 1)] == [
            datetime.datetime(2026, 3, 31),
            "1900-02-28",
        ]
        assert sheet.row(13)["text"].value.startswith("␀␁␛")
        assert all(len(sheet.row(key)["text"].value.encode("utf-16-le")) <= 2 * 32_767 for key in (28, 29))


def test_another_spelling_of_the_same_value_is_no_correction(table, tmp_path):
    dq.export_failures(table, path := tmp_path / "review.xlsx", questions=99)
    with reviewing(path) as sheets:
        sheet = sheets["t questions"]
        sheet.fill("checked")
        sheet.set(0, text=39, decimal="1.50", date="2026/03/31", boolean=True, time=datetime.time(12, 30))
        sheet.set(1, text=1.23456789012346e18, timestamptz=" ")
        sheet.set(2, text="1-2 ")
    dq.import_verdicts(table, path)
    assert wrong_cells(table) == []


@pytest.mark.parametrize(
    ("key", "heading", "typed", "complaint"),
    [
        (0, "bigint", 2.5, "'2.5', which does not fit .* BIGINT"),
        (0, "bigint", 9007199254750000, "spreadsheet has rounded"),
        (0, "double", "1,5", "does not fit"),
        (0, "date", "01/02/03", "Write a date as"),
        (0, "date", datetime.datetime(2026, 1, 1, 12), "Write a date as"),
        (0, "text", "#DIV/0!", "holds the error"),
        (28, "text", "y [cut]", "too long"),
    ],
)
def test_a_correction_that_cannot_be_right_is_refused(table, tmp_path, key, heading, typed, complaint):
    dq.export_failures(table, path := tmp_path / "review.xlsx", scan="t", questions=99)
    with reviewing(path) as sheets:
        sheets["t questions"].set(key, verdict="checked", **{heading: typed})
        address = sheets["t questions"].row(key)[heading].coordinate
    with pytest.raises(DataError, match=f'Cell {address} of sheet "t questions" .*{complaint}'):
        dq.import_verdicts(table, path)


def test_a_control_character_comes_back_from_its_symbol():
    assert correction(("a\tb", "text"), "A␉b", "") == "A\tb"
    assert correction(("ab", "text"), "A␉b", "") == "A␉b"


def test_any_value_reads_back_unchanged_and_unlike_the_next(tmp_path):
    origin = Origin("questions", "t", None, None, ["key", "verdict", "reason", "x"], ["x"])
    path = tmp_path / "cells.xlsx"
    texts = st.text() | st.text("_x0D5F\r\n= ", max_size=12)
    days = st.datetimes().map(lambda x: x.replace(microsecond=0))
    pairs = st.one_of(
        texts.map(lambda x: (x, "text", f"{x}!")),
        st.integers(-(10**14), 10**14).map(lambda x: (f"{x / 100:.2f}", "number", f"{(x + 1) / 100:.2f}")),
        st.integers().map(lambda x: (str(x), "number", str(x + 1))),
        st.floats(-1e200, 1e200).map(lambda x: (repr(x), "float", repr(x * (1 + 1e-12) + 1e-300))),
        days.map(lambda x: (str(x), "moment", str(x.replace(second=(x.second + 1) % 60)))),
        st.dates().map(lambda x: (str(x), "date", str(x.replace(day=x.day % 28 + 1)))),
    )  # fmt: skip

    @settings(max_examples=15)
    @given(st.lists(pairs, min_size=30, max_size=30))
    def check(pairs):
        cells = [(text, kind) for old, kind, new in pairs for text in (old, new)]
        rows = [Row([(None, "text")] * 3 + [cell], [], Stamp(origin.id, "", "")) for cell in cells]
        write_workbook(path, [Sheet("t", [], [], origin, len(rows), rows)])
        read = [row.read(3) for row in read_workbook(path)[0]]
        for cell, same, other in zip(cells[::2], read[::2], read[1::2], strict=True):
            assert is_unchanged(cell, same)
            assert not is_unchanged(cell, other)

    check()
    assert openpyxl.load_workbook(path).sheetnames == ["t", "dq_origins"]
