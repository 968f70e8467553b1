"""What a scan finds in the public tables."""

import dq_plugin as dq
from tests.support import real_data


def test_the_errors_planted_in_claims_are_found_and_little_else(con):
    con.read_parquet(str(real_data("medical/claims_planted.parquet"))).create("t")
    dq.scan(con, "t", exclude=["planted"])
    flagged = "claim_id IN (SELECT key FROM t_findings WHERE dq_flag)"
    shares = dict(con.sql(f"SELECT planted, avg(({flagged})::INT) FROM t GROUP BY 1").fetchall())
    assert shares.pop(None) < 0.015
    assert len(shares) > 10
    assert min(shares.values()) >= 0.9


def test_the_rules_of_a_loan_book_are_learned(con):
    con.read_parquet(str(real_data("loans/lending_club.parquet"))).create("t")
    scan = dq.scan(con, "t")
    assert {
        ("total_pymnt = total_rec_prncp + total_rec_int + total_rec_late_fee + recoveries",),
        ("funded_amnt is not above loan_amnt",),
    } <= set(con.sql("SELECT description FROM t_rules").fetchall())
    assert scan.findings < 0.005 * scan.rows * scan.columns
