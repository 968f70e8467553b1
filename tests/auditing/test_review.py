"""Failing rows out, verdicts in."""

import csv
import re

import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import dq_plugin as dq
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.db.spreadsheets import restored, safe_for_spreadsheets


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.fixture
def verdicts(claims, tmp_path):
    """Import a file of this text."""

    def verdicts(text, **options):
        (tmp_path / "verdicts.csv").write_bytes(text.encode(options.get("encoding", "utf-8")))
        return dq.import_verdicts(claims, tmp_path / "verdicts.csv", **options)

    return verdicts


def test_a_cleared_row_stops_failing_in_its_own_check(judge, verdicts):
    imported = verdicts(
        "check,key,verdict\ncheck,91,cleared\ncheck,92,confirmed\ncheck,93,\nother,94,cleared\n"
    )
    assert (imported.cleared, imported.confirmed) == (2, 1)
    result = judge(key="id")
    assert (result.failures, result.cleared) == (9, 1)
    assert judge("FROM claims WHERE id = 91", key="ID").status == "pass"
    assert judge("SELECT NULL AS id", key="id").failures == 1
    assert 'Did you mean "id"' in judge(key="ids").message

    verdicts("check,key,verdict\ncheck,91,confirmed\n")
    assert judge(key="id").failures == 10


def test_verdicts_as_people_save_them(claims, judge, verdicts):
    judge(key="id")
    text = "Review of March\r\n\r\nCheck Name;Key;Verdict;Note\r\n"
    text += "check; 91 ;Cleared;déjà vu\r\n;;;\r\nchek;039;CLEARED;\r\n"
    imported = verdicts(text, encoding="cp1252")
    assert claims.execute(
        "SELECT check_name, key, verdict, note FROM dq_verdicts ORDER BY key"
    ).fetchall() == [
        ("chek", "039", "cleared", None),
        ("check", "91", "cleared", "déjà vu"),
    ]
    assert imported.notes[-1] == "Check \"chek\" has no stored failing row for 1 key, such as '039'."


def test_an_unchanged_verdict_keeps_its_date_and_reviewer(claims, verdicts):
    verdicts("check,key,verdict,reviewer\nc,1,cleared,Ann\nc,2,cleared,Ann\n")
    claims.execute("UPDATE dq_verdicts SET decided_at = '2020-06-01'")
    verdicts("check,key,verdict\nc,1,cleared\nc,2,confirmed\n")
    stored = claims.execute("SELECT verdict, reviewer, year(decided_at) = 2020 FROM dq_verdicts ORDER BY key")
    assert stored.fetchall() == [("cleared", "Ann", True), ("confirmed", None, False)]


def test_a_faulty_file_imports_nothing(claims, judge, verdicts):
    judge()
    start = "check,key,verdict\nc,1,cleared\n"
    faults = {
        start + "c,2,ok": "row 2 .*'ok'. Write cleared or confirmed",
        start + "c,1,confirmed": "row 2 .*contradicts",
        start + "c,,cleared": "row 2 .*no key",
        start + ",2,cleared": "row 2 .*no check_name",
        start + "c,1.23457E+11,cleared": "row 2 .*spreadsheet has rounded",
        start.replace("key", "id"): 'no column "key"',
    }
    for text, complaint in faults.items():
        with pytest.raises(DataError, match=complaint):
            verdicts(text)
    assert claims.execute("FROM dq_verdicts").fetchall() == []


@pytest.mark.parametrize("key", [["code"], ["code", "seen"]])
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_any_key_survives_the_round_trip(claims, judge, tmp_path, key, suffix):
    codes = [
        "039",
        "39",
        "1-2",
        "1234567890123456789",
        "=1+1",
        "'=1",
        "a;=b",
        " a ",
        "<a>",
        "",
        'q"\n',
        "e\u0308",
    ]
    claims.execute("CREATE TABLE t AS SELECT unnest(?) AS code, now() AS seen, '@x' AS note", [codes])
    assert judge("FROM t", key=key).failures == len(codes)
    assert dq.export_failures(claims, tmp_path / "out.csv") == len(codes)

    header, *rows = read(tmp_path / "out.csv")
    assert header[2:] == ["verdict", "reviewer", "note", "code", "seen", "record.note", "dq_row"]
    assert not any(re.search("(^|;)[=@]", cell) for row in rows for cell in row)
    rows = [header, *([*row[:2], "cleared", *row[3:]] for row in rows)]
    reviewed = tmp_path / f"reviewed.{suffix}"
    if suffix == "csv":
        with reviewed.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=";").writerows(rows)
    else:
        book = openpyxl.Workbook()
        for row in rows:
            # As Excel does, turn whatever looks like a number into one.
            book.active.append([float(cell) if cell.isdigit() else cell for cell in row])
        book.save(reviewed)

    assert dq.import_verdicts(claims, reviewed).notes == []
    claims.execute("SET TimeZone = 'Asia/Tokyo'")
    result = judge("FROM t", key=key)
    assert (result.status, result.cleared) == ("pass", len(codes))


def test_the_export_keeps_each_checks_order_and_columns(claims, verdicts, tmp_path):
    out = tmp_path / "out.csv"
    with pytest.raises(DataError, match="no audit yet"):
        dq.export_failures(claims, out)
    checks = {
        "worst": {"query": "FROM claims ORDER BY amount LIMIT 2", "key": "id"},
        "odd": {"query": """SELECT 1.50 AS "a/b.~c", 7 AS id, 'x' AS "=cmd" """},
        "clean": {"query": "FROM claims LIMIT 0"},
    }
    dq.audit(claims, {"checks": checks})
    verdicts("check,key,verdict,note\nworst,99,confirmed,'=sure\n")
    dq.export_failures(claims, out)
    assert [row[:-1] for row in read(out)] == [
        ["check_name", "key", "verdict", "reviewer", "note", "id", "amount", "a/b.~c", "'=cmd"],
        ["worst", "100", "", "", "", "100", "-10", "", ""],
        ["worst", "99", "confirmed", "", "'=sure", "99", "-9", "", ""],
        ["odd", "", "", "", "", "7", "", "1.5", "x"],
    ]
    with pytest.raises(SettingError, match="--replace"):
        dq.export_failures(claims, out)
    assert dq.export_failures(claims, out, run=1, only="clean", separator=";", replace=True) == 0
    assert out.read_bytes() == b"\xef\xbb\xbfcheck_name;key;verdict;reviewer;note;dq_row\n"
    with pytest.raises(DataError, match="no run 7"):
        dq.export_failures(claims, out, run=7, replace=True)


def test_escaping_leaves_no_formula_and_can_be_undone(con):
    @given(st.lists(st.text("=+-@'\" ;\t\r\n1a", max_size=6), min_size=1, max_size=40))
    @example(["-1;=a", "\t=1", "'\t", "''=", "-1.5e-3", "-", "-1+1"])
    def check(texts):
        rows = con.sql("SELECT unnest($texts) AS text", params={"texts": texts})
        escaped = [text for (text,) in safe_for_spreadsheets(rows).fetchall()]
        assert list(map(restored, escaped)) == texts
        for text in escaped:
            is_number = re.fullmatch(r"[-+][0-9.e-]*", text) and "--" not in text
            assert is_number or not re.search(r"^[\t\r]|(^|[;\t\r\n])[ \"]*[-=+@]", text)

    check()
