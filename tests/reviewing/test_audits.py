"""An audit's failing rows in a workbook."""

from datetime import datetime

import pytest

import dq_plugin as dq
from dq_plugin.db.errors import DataError, SettingError
from tests.reviewing.sheets import reviewing

CHECKS = {"checks": {"negative": {"query": "FROM dq_range('claims', amount, low := 0)", "key": "id"}}}


@pytest.fixture
def path(con, tmp_path):
    con.execute("CREATE TABLE claims AS SELECT id, 5 - id AS amount, 'x' AS note FROM range(10) AS ids (id)")
    return tmp_path / "review.xlsx"


def test_a_cleared_row_stops_failing_until_it_changes(con, path):
    dq.audit(con, CHECKS)
    assert dq.export_failures(con, path) == 4
    with reviewing(path) as sheets:
        sheet = sheets["negative"]
        assert sheet.headings == [
            "key",
            "verdict",
            "reason",
            "reviewer",
            "note",
            "id",
            "amount",
            "record.note",
            "dq_row",
        ]
        assert (sheet.row(6)["reason"].value, sheet.highlighted(6)) == (
            "amount is outside its range.",
            ["amount"],
        )
        sheet.set(6, verdict="cleared", reviewer="Ann", note="a refund")
        sheet.set(7, verdict="cleared")
        sheet.set(8, verdict="confirmed", amount=3)
        sheet.reverse()
    with pytest.raises(SettingError, match="in 3 rows"):
        dq.export_failures(con, path, replace=True)
    con.execute("UPDATE claims SET amount = -70 WHERE id = 7")
    assert str(dq.import_verdicts(con, path)) == "Imported 3 verdicts: 2 cleared, 1 confirmed."
    assert con.execute("SELECT key, verdict, reviewer, note FROM dq_verdicts ORDER BY key").fetchall() == [
        ("6", "cleared", "Ann", "a refund"),
        ("7", "cleared", None, None),
        ("8", "confirmed", None, "(corrected: amount = 3)"),
    ]
    with reviewing(path) as sheets:
        sheets["negative"].set(6, note="a late refund")
    with pytest.raises(SettingError, match="in 1 row"):
        dq.export_failures(con, path, replace=True)
    dq.import_verdicts(con, path)
    dq.audit(con, CHECKS)
    dq.prune(con, 0)
    dq.export_failures(con, path, replace=True)
    with reviewing(path) as sheets:
        assert [(x["key"].value, x["verdict"].value) for x in sheets["negative"].rows] == [
            (7, None),
            (8, "confirmed"),
            (9, None),
        ]


def test_a_models_reasons_are_put_in_words(con, path):
    con.execute("CREATE TABLE bills AS SELECT 300 AS id, 'c0' AS code, 9540 AS billed")
    con.execute(
        "CREATE MACRO fit_reasons(b) AS "
        "_dq_reasons_with_expected([0, 5, 0, 103.2, -1, 0], ['code', 'billed'], ['c0', '9540'], 2)"
    )
    plain = (
        "[{'feature': 'code', 'value': code, 'effect': 2}, {'feature': 'billed', 'value': NULL, 'effect': 1}]"
    )
    reasons = {
        "list": "fit_reasons(b) AS why",
        "note": "fit_reasons(b)[1].note AS dq_reason",
        "a/b": f"{plain} AS why",
    }
    checks = {
        name: {"query": f"SELECT *, {x} FROM bills b WHERE id = 300", "key": "id"}
        for name, x in reasons.items()
    }
    dq.audit(con, {"checks": checks})
    dq.export_failures(con, path)
    with reviewing(path) as sheets:
        for name in ("list", "note"):
            assert sheets[name].row(300)["reason"].value.startswith("billed 9,540; typical")
            assert sheets[name].highlighted(300) == ["billed"]
            assert sheets[name].headings[-4:] == ["id", "code", "billed", "dq_row"]
        assert sheets["list"].row(300)["suggestion"].value == 103
        assert sheets["a b"].row(300)["reason"].value == "code is c0\nbilled is blank"


def test_rows_without_a_key_and_nothing_to_review(con, path):
    with pytest.raises(DataError, match="no scan and no audit"):
        dq.export_failures(con, path)
    dq.audit(
        con, {"checks": {"bare": {"query": "FROM claims LIMIT 1"}, "clean": {"query": "FROM claims LIMIT 0"}}}
    )
    assert dq.export_failures(con, path, only="clean") == 0
    assert str(dq.import_verdicts(con, path)) == "Imported 0 verdicts: 0 cleared, 0 confirmed."
    dq.export_failures(con, path, replace=True)
    with reviewing(path) as sheets:
        assert not sheets["bare"].sheet.data_validations.dataValidation
        sheets["bare"].fill("cleared")
    assert dq.import_verdicts(con, path).notes[0].startswith("Skipped 1 row that had no key")


def test_a_key_that_no_cell_can_hold_is_refused(con, path):
    dq.audit(con, {"checks": {"long": {"query": "SELECT repeat('x', 30000) AS id", "key": "id"}}})
    with pytest.raises(DataError, match="too long for a cell"):
        dq.export_failures(con, path)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("ann", ["Ann", None])
def test_a_workbook_that_comes_again_does_not_undo_a_later_verdict(con, path, ann):
    def give(file, key, **cells):
        with reviewing(file) as sheets:
            sheets["negative"].set(key, **cells)
        return dq.import_verdicts(con, file).notes

    def stored():
        return con.execute("SELECT key, verdict, note FROM dq_verdicts ORDER BY key").fetchall()

    dq.audit(con, CHECKS)
    dq.export_failures(con, path)
    dq.export_failures(con, boss := path.with_name("boss.xlsx"))
    assert not give(path, 6, verdict="cleared", reviewer=ann)
    assert give(boss, 6, verdict="confirmed", note="fraud") == ["Reversed 1 earlier verdict: 6."]
    # A name follows its verdicts into another file.
    path = path.rename(path.with_name("again.xlsx")) if ann else path
    assert give(path, 7, verdict="cleared") == ["Skipped 1 verdict imported before and replaced since: 6."]
    assert stored() == [("6", "confirmed", "fraud"), ("7", "cleared", None)]
    give(path, 6, note="I insist")
    assert stored()[0] == ("6", "cleared", "I insist")
    dq.export_failures(con, boss, replace=True)


def test_dates_and_doubles_keep_their_types(con, path):
    query = """SELECT id, DATE '2009-12-11' AS day, TIMESTAMP '2009-12-11 10:30:00' AS moment,
        id / 3 AS third, 1234567890123456789 AS long, if(id = 7, '2009-12-11', 'soon') AS words
        FROM claims WHERE id > 6"""
    dq.audit(con, {"checks": {"typed": {"query": query, "key": "id"}}})
    dq.export_failures(con, path)
    with reviewing(path) as sheets:
        sheet = sheets["typed"]
        assert [sheet.row(7)[x].value for x in ("day", "moment", "third", "long", "words")] == [
            datetime(2009, 12, 11),
            datetime(2009, 12, 11, 10, 30),
            pytest.approx(7 / 3),
            "1234567890123456789",
            "2009-12-11",
        ]
        sheet.fill("confirmed")
        sheet.set(8, day=datetime(2009, 12, 12))
        sheet.sheet.cell(sheet.top, len(sheet.headings) + 1, "my comment")
    assert dq.import_verdicts(con, path).notes == [
        'Sheet "typed" has added columns, which were not read: "my comment".'
    ]
    notes = con.execute("SELECT key, note FROM dq_verdicts WHERE note IS NOT NULL").fetchall()
    assert notes == [("8", "(corrected: day = 2009-12-12)")]


def test_rows_with_one_key_must_keep_their_stamps(con, path):
    dq.audit(con, {"checks": {"lines": {"query": "FROM claims WHERE id < 2", "key": "note"}}})
    dq.export_failures(con, path)
    with reviewing(path) as sheets:
        sheets["lines"].set("x", verdict="cleared")
        sheets["lines"].reverse(["dq_row"])
    with pytest.raises(DataError, match="does not belong"):
        dq.import_verdicts(con, path)
