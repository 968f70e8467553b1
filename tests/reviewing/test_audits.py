"""An audit's failing rows in a workbook."""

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
