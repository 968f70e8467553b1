"""From a scan to a workbook, to verdicts, to a better scan."""

import openpyxl
import pytest

import dq_plugin as dq
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.reviewing import exporting
from tests.reviewing.sheets import reviewing
from tests.support import run_dq

CLAIMS = """
CREATE TABLE claims AS SELECT
    1000 + i AS claim_id,
    CASE WHEN i % 200 = 3 THEN 'Nrothern' ELSE ['Northern', 'Southern', 'Western'][i % 3 + 1] END AS region,
    CASE WHEN i % 100 = 7 THEN 9000000 + i ELSE 100 + hash(i) % 50 END::INTEGER AS billed,
    CASE WHEN i % 10 <> 5 THEN ['cash', 'card'][i // 3 % 2 + 1] END AS paid_by
FROM range(600) r(i)
"""
"""Synthetic: three misspelt regions, six bills that are large but right, and blanks that no rule finds."""


@pytest.fixture(scope="module")
def scanned():
    with dq.connect() as con:
        con.execute(CLAIMS)
        dq.scan(con, "claims", key="claim_id")
        yield con


@pytest.fixture
def claims(scanned):
    scanned.begin()
    yield scanned
    scanned.rollback()


@pytest.fixture
def path(claims, tmp_path):
    dq.export_failures(claims, tmp_path / "review.xlsx", questions=200)
    return tmp_path / "review.xlsx"


def answers(con):
    return con.execute(
        "SELECT key::INT, column_name, wrong, corrected FROM _dq_scan_claims_answers ORDER BY ALL"
    ).fetchall()


def flagged(con):
    return dict(
        con.execute("SELECT column_name, count(*) FROM claims_findings WHERE dq_flag GROUP BY 1").fetchall()
    )


def test_the_commands_make_a_scan_better_in_rows_that_nobody_reviewed(db, tmp_path):
    with dq.connect(db) as con:
        con.execute(CLAIMS)
        dq.scan(con, "claims")
        assert flagged(con) == {"region": 3, "billed": 6}
    db.chmod(0o600)
    path = tmp_path / "review.xlsx"
    assert run_dq("failures", db, path).stdout.startswith("Wrote 9 findings and 20 questions to ")
    assert path.stat().st_mode & 0o777 == 0o600
    with reviewing(path) as sheets:
        for key in (1007, 1107, 1207, 1307):
            sheets["claims findings"].set(key, verdict="cleared")
        for row in sheets["claims questions"].rows:
            if row["paid_by"].value is None:
                row["paid_by"].value, row["verdict"].value = "cash", "checked"
    said = run_dq("verdicts", db, path).stdout
    assert "4 cleared, 0 confirmed" in said
    assert "It now finds 63 likely errors, and found 9 before.\n  0 -> 60  paid_by is blank" in said
    with dq.connect(db) as con:
        assert flagged(con) == {"region": 3, "paid_by": 60}
        assert con.execute("SELECT count(paid_by) FROM claims_repaired").fetchall() == [(600,)]


def test_the_sheet_shows_the_reason_the_cell_and_the_suggestion(path):
    with reviewing(path) as sheets:
        assert list(sheets) == ["claims findings", "claims questions"]
        sheet = sheets["claims findings"]
        assert sheet.headings[:7] == [
            "claim_id",
            "verdict",
            "reason",
            "column",
            "value",
            "suggestion",
            "region",
        ]
        assert [cell.value for cell in sheet.row(1003).values()][3:7] == [
            "region",
            "Nrothern",
            "Northern",
            "Nrothern",
        ]
        assert "Nrothern" in sheet.row(1003)["reason"].value
        assert sheet.highlighted(1003) == ["value", "region"]
        assert sheet.sheet.freeze_panes == "C4"
        (choices,) = sheet.sheet.data_validations.dataValidation
        assert (choices.formula1, str(choices.sqref)) == ('"confirmed,cleared"', "B4:B12")
        assert sheet.sheet.auto_filter.ref == sheet.sheet.dimensions.replace("A1", "A3")


def test_a_verdict_on_a_finding_is_about_its_cell_and_the_edited_ones(claims, path):
    with reviewing(path) as sheets:
        sheet = sheets["claims findings"]
        sheet.set(1003, verdict=" Confirmed ")
        sheet.set(1203, verdict="confirmed", suggestion="Western")
        sheet.set(1403, verdict="confirmed", suggestion=None)
        sheet.set(1007, verdict="confirmed", billed=120)
        sheet.set(1107, verdict="confirmed", value=None)
        sheet.set(1207, verdict="cleared", paid_by="?")
        sheet.set(1307, billed=130)
        sheet.reverse()
        sheet.sheet.delete_rows(sheet.row(1507)["verdict"].row)
        sheet.sheet.row_dimensions[sheet.row(1003)["verdict"].row].hidden = True
        sheet.sheet.insert_cols(3)
        sheet.sheet.title = "done"
        sheet.sheet.cell(sheet.top, sheet.sheet.max_column, "DQ Row")
        sheet.sheet.parent.create_sheet("counts").append(["verdict", "rows"])
    imported = dq.import_verdicts(claims, path)
    assert answers(claims) == [
        (1003, "region", True, "Northern"),
        (1007, "billed", True, "120"),
        (1107, "billed", True, ""),
        (1203, "region", True, "Western"),
        (1207, "billed", False, None),
        (1207, "paid_by", True, None),
        (1403, "region", True, None),
    ]
    assert imported.notes[0].startswith("Skipped 1 row that had edits but no verdict: row ")
    again = dq.import_verdicts(claims, path)
    assert (again.confirmed, again.learned) == (5, [])
    dq.export_failures(claims, later := path.with_name("later.xlsx"), questions=0)
    with reviewing(later) as sheets:
        assert {row["claim_id"].value for row in sheets["claims findings"].rows} == {1307, 1407, 1507}


def test_a_question_teaches_all_its_cells_but_gives_way_to_a_finding(claims, path):
    with reviewing(path) as sheets:
        sheets["claims questions"].set(1003, verdict="checked", billed=1)
        assert sheets["claims questions"].highlighted(1003) == ["region"]
        sheets["claims findings"].set(1003, verdict="confirmed")
    dq.import_verdicts(claims, path)
    assert answers(claims) == [
        (1003, "billed", True, "1"),
        (1003, "paid_by", False, None),
        (1003, "region", True, "Northern"),
    ]


def test_a_changed_row_is_not_taken_as_reviewed(claims, path):
    with reviewing(path) as sheets:
        for key in (1003, 1007, 1107):
            sheets["claims findings"].set(key, verdict="cleared")
    claims.execute(
        "UPDATE claims SET paid_by = NULL WHERE claim_id = 1003; DELETE FROM claims WHERE claim_id = 1007"
    )
    claims.execute("ALTER TABLE claims ADD COLUMN later INT")
    assert dq.import_verdicts(claims, path).notes[0].startswith("Skipped 2 rows that changed in the database")
    assert answers(claims) == [(1107, "billed", False, None)]


def test_numbered_rows_and_whole_row_findings(con, tmp_path):
    con.execute(
        CLAIMS + "; ALTER TABLE claims DROP paid_by; INSERT INTO claims FROM claims WHERE claim_id = 1001"
    )
    assert dq.scan(con, "claims").key is None
    dq.export_failures(con, path := tmp_path / "review.xlsx", questions=0)
    with reviewing(path) as sheets:
        assert sheets["claims findings"].row(601)["column"].value is None
        sheets["claims findings"].set(601, verdict="cleared")
        sheets["claims findings"].set(4, verdict="confirmed")
    dq.import_verdicts(con, path)
    assert answers(con) == [(4, "region", True, "Northern"), (601, None, False, None)]
    con.execute("DELETE FROM claims WHERE claim_id = 1000")
    assert dq.import_verdicts(con, path).notes[0].startswith("Skipped 2 rows that changed")


FAULTS = {
    "Cell B.* has the verdict 'ok'": lambda x: x.set(1007, verdict="ok"),
    "does not belong with the row's dq_row": lambda x: x.reverse(x.headings[:-1]),
    "no whole dq_row": lambda x: x.set(1003, dq_row=x.row(1003)["dq_row"].value[:-8]),
    "needs its columns verdict and dq_row": lambda x: x.sheet.delete_cols(len(x.headings)),
    "both right and wrong": lambda x: x.set(1007, verdict="cleared", billed=1),
    "two different corrections": lambda x: x.set(1007, verdict="confirmed", billed=1, suggestion=2),
    'two columns "billed"': lambda x: x.sheet.cell(x.top, 20, "Billed"),
    "with its hidden sheet": lambda x: [
        x.sheet.parent.remove(each) for each in x.sheet.parent.worksheets[1:]
    ],
}


@pytest.mark.parametrize("complaint", FAULTS)
def test_a_faulty_workbook_imports_nothing_and_is_not_replaced(claims, tmp_path, complaint):
    dq.export_failures(claims, path := tmp_path / "review.xlsx", questions=0)
    with reviewing(path) as sheets:
        sheets["claims findings"].set(1003, verdict="confirmed")
        FAULTS[complaint](sheets["claims findings"])
    with pytest.raises(DataError, match=complaint):
        dq.import_verdicts(claims, path)
    assert answers(claims) == []
    with pytest.raises(SettingError, match="may hold verdicts"):
        dq.export_failures(claims, path, replace=True)


def test_a_workbook_is_replaced_only_when_its_verdicts_have_been_read(claims, path):
    with pytest.raises(SettingError, match="--replace"):
        dq.export_failures(claims, path)
    dq.export_failures(claims, path, questions=0, replace=True)
    for cells in ({"region": "Northern"}, {"verdict": "confirmed"}):
        with reviewing(path) as sheets:
            sheets["claims findings"].set(1003, **cells)
        with pytest.raises(SettingError, match="in 1 row that the database does not have"):
            dq.export_failures(claims, path, replace=True)
    dq.import_verdicts(claims, path)
    claims.execute("UPDATE claims SET region = 'Northern' WHERE region = 'Nrothern'")
    exported = exporting.export_review(claims, path, None, (), (), 0, None, ",", True)
    assert (exported.counts.total(), exported.notes[0][:19]) == (6, "Left out 2 findings")


def test_options_pick_the_sheets(con, tmp_path, monkeypatch):
    (claims := con).execute(CLAIMS)
    dq.scan(claims, "claims")

    def sheets(**options):
        dq.export_failures(claims, tmp_path / "out.xlsx", replace=True, **options)
        return {x.title: x.max_row - 3 for x in openpyxl.load_workbook(tmp_path / "out.xlsx").worksheets[:-1]}

    with pytest.raises(DataError, match=r"no audit yet\. For a scan's findings"):
        dq.export_failures(claims, tmp_path / "out.csv")
    dq.audit(claims, {"checks": {"large": {"query": "FROM claims WHERE billed > 999", "key": "claim_id"}}})
    assert sheets() == {"claims findings": 9, "claims questions": 20, "large": 6}
    assert sheets(only="large") == sheets(run=1) == {"large": 6}
    assert sheets(scan="CLAIMS", questions=3) == {"claims findings": 9, "claims questions": 3}
    with pytest.raises(DataError, match='Did you mean "claims"'):
        sheets(scan="claim")
    with pytest.raises(SettingError, match="are for a workbook"):
        dq.export_failures(claims, tmp_path / "out.csv", scan="claims")
    monkeypatch.setattr(exporting, "MAX_ROWS", 10)
    with pytest.raises(DataError, match=r"up to 10 rows .* --limit"):
        sheets()
    assert sheets(scan="claims", only="large", questions=0, limit=2) == {"claims findings": 2, "large": 2}
    claims.execute("DROP TABLE claims")
    assert sheets() == {"large": 6}


def test_a_correction_is_taken_back_and_an_old_row_undoes_nothing(claims, path):
    def give(file, key, **cells):
        with reviewing(file) as sheets:
            sheets["claims findings"].set(key, **cells)
        return dq.import_verdicts(claims, file).notes

    (boss := path.with_name("boss.xlsx")).write_bytes(path.read_bytes())
    give(path, 1007, verdict="cleared", paid_by="coins")
    assert (1007, "paid_by", True, "coins") in answers(claims)
    assert give(path, 1007, paid_by="cash") == ["Took back 1 correction: paid_by of 1007."]
    assert answers(claims) == [(1007, "billed", False, None)]
    assert give(boss, 1007, verdict="confirmed", billed=120) == ["Reversed 1 earlier verdict: 1007."]
    assert dq.import_verdicts(claims, path).notes[0].startswith("Skipped 1 verdict imported before")
    assert answers(claims) == [(1007, "billed", True, "120")]
