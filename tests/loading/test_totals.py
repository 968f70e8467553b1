"""Rows that are no records are not loaded, and no record is lost in their place."""

import openpyxl
import pytest

import dq_plugin as dq
from dq_plugin.db.errors import DataError
from dq_plugin.loading import load_as_found

KEYED = "id,name,paid\n1,Ann,10\n2,Bob,25\n3,Cy,7\n"
NAMED = "name,n,paid\nAnn,4,10\nBob,9,25\nCy,1,7\n"
DATED = "id,served,paid\n1,2026-01-02,10\n2,2026-01-03,25\n"
MARKED = "kind,n,paid\nD,4,10\nD,9,25\n"


@pytest.fixture
def load(shared, tmp_path):
    def load(content, reader=dq.load, **options):
        (tmp_path / "t.csv").write_text(content, encoding="utf-8")
        return reader(shared, "t", tmp_path / "t.csv", replace=True, **options)

    return load


@pytest.mark.parametrize(
    "content",
    [
        KEYED,
        KEYED + "4,,8",
        KEYED + "4,Di,unknown",
        NAMED + "Max Weber,2,3",
        NAMED + "Total Energies,2,3",
        "name,city\nAnn,Leeds\nBob,York",
        "code,paid\nE11,1\nI10,2\n250,7",
        "id,paid\n1,10",
    ],
)
def test_a_footer_that_is_a_record_is_refused(load, content):
    rows = content.strip().count("\n")
    with pytest.raises(DataError, match=rf"(?s)data row {rows} .* looks like a record.*--totals drop"):
        load(content, footer=1)
    assert load(content, totals="drop").rows == rows
    assert load(content, footer=1, totals="keep").rows == rows - 1


@pytest.mark.parametrize(
    ("records", "footer"),
    [
        (KEYED, "T,3,40"),
        (KEYED, "3 rows"),
        (KEYED, ",,41"),
        (NAMED + "Di,2,1\n", "Yhteensä,16,43\nPrinted on Monday,,"),
        (NAMED, "TRAILER,3,99"),
        (NAMED, "Average,4.7,14"),
        (NAMED, "Total paid,,41"),
        (DATED, "999,2,35"),
        (MARKED, "T,2,35"),
    ],
)
def test_a_real_footer_is_left_out_and_named(load, records, footer):
    loaded = load(records + footer, footer=footer.count("\n") + 1)
    assert loaded.rows == records.count("\n") - 1
    assert "at the end, starting with" in loaded.notes[0]


def test_a_footer_that_is_too_short_or_too_long_is_refused(load):
    content = KEYED + "Total,,42\nPrinted on Monday"
    with pytest.raises(DataError, match="--footer 2 leaves it out"):
        load(content, footer=1)
    with pytest.raises(DataError, match=r"data row 3 .* a record"):
        load(content, footer=3)


@pytest.mark.parametrize(
    ("content", "kind", "rows"),
    [
        (KEYED + "Subtotal,,42\n4,Di,5\nSubtotal,,5\nTotal,,47", "subtotal", 4),
        (KEYED + ",Subtotal,40\n4,Di,5", "subtotal", 4),
        (NAMED + "Sub-total,14,42\nDi,1,5", "subtotal", 4),
        (NAMED + "East Total,14,42\nTotal Energies,1,5\nDi,1,5\nWest Total,2,10\nAll,16,52", "subtotal", 5),
        ("a;b\nx;1.000,50 €\ny;2,25 €\nZwischensumme;1.002,75 €\nz;1,00 €", "subtotal", 3),
        (KEYED + "TRAILER,3,\n4,Di,5\nTRAILER,1,", "trailer", 4),
        (NAMED + "TRAILER,3,42\n\ufeffname,n,paid\nDi,1,5", "trailer", 4),
        (NAMED + "Di,1,5\n" * 9 + "TRL,12,20260105\nEd,1,5", "trailer", 13),
        (NAMED + "EOF,,\nDi,1,5", "trailer", 4),
        (KEYED + KEYED.strip(), "header", 6),
    ],
)
def test_rows_among_the_records_that_are_none(load, content, kind, rows):
    with pytest.raises(DataError, match=rf"looks like a {kind}\.\n--totals drop"):
        load(content)
    assert load(content, totals="drop").rows == rows
    assert load(content, totals="keep").rows == load(content, footer=0).rows == content.count("\n")
    assert f" {kind}" in load(content, load_as_found).notes[0]


def test_totals_of_totals_go_and_a_record_between_them_stays(load, shared):
    rows = "a,1\nb,2\nEast Total,3\nTotal Energies,4\nc,5\nWest Total,9\nUS Total,12\nd,6\ne,7\nUK Total,13"
    load(f"name,paid\n{rows}\nEurope Total,13\nWorld Total,25\nf,1", totals="drop")
    assert shared.execute("SELECT list(paid) FROM t").fetchall() == [([1, 2, 4, 5, 6, 7, 1],)]


def test_a_last_trailer_is_a_footer(load):
    with pytest.raises(DataError, match="--footer 1 leaves it out"):
        load(KEYED + "TRAILER,3,")
    assert load(KEYED + "TRAILER,3", totals="drop").rows == 3


@pytest.mark.parametrize(
    "rows",
    [
        "Total Energies,2,30",
        "Subtotal colectomy,,30",
        "Total,2,30\nSubtotal,5,8\nPartial,1,1",
        "Trailer,3,1200",
        "Trailer,,1200",
        "name,2,3",
        "Total hip,2,3\nTotal hip,2,3\nTotal knee,2,3",
    ],
)
def test_a_record_may_have_such_a_label(load, rows):
    content = f"{NAMED}{rows}\nDi,1,5"
    assert load(content, totals="drop").rows == load(content).rows == content.count("\n")


def test_a_workbooks_subtotals_and_footer(shared, tmp_path):
    book = openpyxl.Workbook()
    for row in [("name", "paid"), ("a", 1.125), ("b", 2.5), ("East Total", 3.625), ("c", 4), ("d", 5)]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert dq.load(shared, "t", tmp_path / "t.xlsx", replace=True, totals="drop").rows == 4
    with pytest.raises(DataError, match="looks like a record"):
        dq.load(shared, "t", tmp_path / "t.xlsx", replace=True, footer=1)


def test_a_feed_whose_trailer_comes_and_goes(con, tmp_path):
    for night, content in enumerate([KEYED + "TRAILER,3,", "id,name,paid\n4,Di,5\n5,Ed,6\n6,Flo,7"]):
        (path := tmp_path / f"{night}.csv").write_text(content)
        assert dq.ingest(con, "t", path, totals="drop").rows == 3
