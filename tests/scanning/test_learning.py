"""A few corrected rows teach a scan."""

import datetime as dt

import numpy as np
import pytest

import dq_plugin as dq
from tests.scanning.claims import claims, flagged, scanned

COLUMNS = ["claim_id", "town", "price", "status"]


def teach(con, truth, keys):
    con.register("corrected", truth[truth.claim_id.isin(keys)])
    return dq.learn(con, "t", "corrected")


def asked(con, n):
    return [key for (key,) in con.sql(f"SELECT claim_id FROM t_questions LIMIT {n}").fetchall()]


def test_questions_teach_a_kind_that_no_rule_had_flagged(con):
    truth = claims(600)[COLUMNS]
    frame = truth.assign(status=truth.status.where(np.arange(600) % 8 > 0))
    assert scanned(con, frame).findings == 0
    teach(con, truth, first := asked(con, 8))
    assert flagged(con).keys() == {(key, "status") for key in frame.claim_id[::8]}
    assert not set(first) & set(asked(con, 200))


def test_a_rule_whose_findings_are_cleared_stops_flagging(con):
    frame = claims(600)[COLUMNS]
    frame.loc[:2, "price"] = -frame.price[:3] - 500
    frame.loc[3:9, "price"] = 5e6 + np.arange(7)
    frame.loc[20, "town"] = "Richmnod"
    assert scanned(con, frame).findings == 11
    teach(con, frame, frame.claim_id[:4])
    assert flagged(con) == {("C100020", "town"): ("spelling", "Richmond")}


@pytest.mark.parametrize("rows", [1, 3, 20])
def test_rows_that_were_picked_for_their_errors_say_nothing_of_the_others(con, rows):
    frame = claims(600)[COLUMNS]
    scanned(con, frame)
    picked = frame[frame.status == "pending"].tail(rows)
    teach(con, picked.assign(status="denied", price=picked.price + 1), picked.claim_id)
    assert {key for key, _ in flagged(con)} == set(picked.claim_id)


def test_questions_show_that_most_of_a_column_is_wrong(con):
    truth = claims(600)[COLUMNS]
    scanned(con, truth.assign(price=truth.price + (truth.index % 10 > 0)))
    teach(con, truth, asked(con, 20))
    assert len(flagged(con)) > 540
    assert con.sql(
        "SELECT count(suggestion) FROM t_findings WHERE kind = 'learned' AND confidence < 1"
    ).fetchall() == [(0,)]


def test_the_first_questions_are_the_flagged_rows(con):
    frame = claims(4000)[COLUMNS]
    frame.loc[[5, 3000, 3900], "price"] = 5e6, 6e6, 7e6
    scanned(con, frame)
    assert set(asked(con, 3)) == set(frame.claim_id[[5, 3000, 3900]])


def test_clearing_codes_of_one_shape_leaves_other_misfits_flagged(con):
    frame = claims(600)[["claim_id", "service_code"]]
    frame.loc[:9, "service_code"] = [*(f"XY{i}{i}" for i in range(5)), *(f"S1{i}-77/" for i in range(5))]
    assert scanned(con, frame).findings == 10
    teach(con, frame, frame.claim_id[:3])
    assert {key for key, _ in flagged(con)} >= set(frame.claim_id[5:10])


def test_a_correction_stands_until_the_cell_is_mended(con):
    truth = claims(600)[COLUMNS]
    scanned(con, truth.assign(price=truth.price.where(truth.index != 5, 99.0)))
    teach(con, truth, truth.claim_id[:10])
    dq.scan(con, "t")
    assert flagged(con) == {("C100005", "price"): ("reviewed", str(truth.price[5]))}
    assert con.sql("SELECT price FROM t_repaired").fetchall() == [(x,) for x in truth.price]
    con.execute("UPDATE t SET price = ? WHERE claim_id = 'C100005'", [truth.price[5]])
    assert dq.scan(con, "t").findings == 0


def test_a_verdict_lapses_when_another_cell_of_its_row_changes(con):
    frame = claims(600)[["claim_id", "admitted", "discharged"]]
    frame.loc[0, "discharged"] = frame.admitted[0] - dt.timedelta(3)
    scanned(con, frame)
    assert teach(con, frame, ["C100000"]).findings == 0
    con.execute("UPDATE t SET admitted = admitted + 9 WHERE claim_id = 'C100000'")
    assert dq.scan(con, "t").findings == 1


def test_an_answer_follows_its_numbered_row(con):
    scanned(con, claims(200)[["town", "price"]])
    con.execute("CREATE TABLE corrected AS SELECT 100 AS dq_row, 'Boise' AS town")
    dq.learn(con, "t", "corrected")
    con.execute("DELETE FROM t WHERE rowid = 5")
    dq.scan(con, "t")
    assert flagged(con) == {("99", "town"): ("reviewed", "Boise")}


def test_teaching_the_same_rows_twice_counts_once(con):
    frame = claims(600)[COLUMNS]
    frame.loc[:5, "price"] = 5e6 + np.arange(6)
    scanned(con, frame)
    teach(con, frame, ["C100000"])
    once = con.sql("FROM t_findings").fetchall()
    teach(con, frame, ["C100000"])
    assert con.sql("FROM t_findings").fetchall() == once
    assert len(flagged(con)) == 5


def test_a_reviewed_row_decides_its_group(con):
    frame = claims(600)[["claim_id", "patient_id", "born"]]
    own = frame.index[frame.patient_id == "P10007"]
    truth = frame.copy()
    frame.loc[own[1:], "born"] = frame.born[frame.patient_id == "P10007"].iloc[0].replace(year=1951, day=1)
    scanned(con, frame)
    teach(con, truth, [frame.claim_id[own[0]]])
    assert flagged(con) == {(frame.claim_id[i], "born"): ("dependency", str(truth.born[i])) for i in own[1:]}


def test_cells_that_a_spreadsheet_only_retyped_are_not_corrections(con):
    truth = claims(200)[["claim_id", "admitted", "price"]]
    scanned(
        con,
        truth.assign(
            admitted=[x.strftime("%d/%m/%Y") for x in truth.admitted], price=truth.price.map("{:.3f}".format)
        ),
    )
    assert teach(con, truth, truth.claim_id[:20]).findings == 0


def test_numbered_rows_are_taught_through_dq_row(con):
    scanned(con, claims(200)[["town", "status"]])
    con.execute("CREATE TABLE corrected AS SELECT * REPLACE ('Boise' AS town) FROM t_questions LIMIT 1")
    ((row,),) = con.sql("SELECT dq_row FROM corrected").fetchall()
    dq.learn(con, "t", "corrected")
    assert flagged(con)[str(row), "town"] == ("reviewed", "Boise")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("SELECT 'C9' AS claim_id, 'x' AS town", "not in the scanned table: C9"),
        ("SELECT 'C100001' AS claim_id, unnest(['x', 'y']) AS town", "more than one row: C100001"),
        ("SELECT 'x' AS town", 'no column "claim_id"'),
    ],
)
def test_bad_corrections_are_refused(con, rows, message):
    scanned(con, claims(40)[COLUMNS])
    con.execute(f"CREATE TABLE corrected AS {rows}")
    with pytest.raises(dq.DqError, match=message):
        dq.learn(con, "t", "corrected")
