"""An audit judges what the monitors say of the newest points."""

import dq_plugin as dq

CHECKS = {"checks": {"calm": {"query": "FROM volume_scored WHERE dq_flag AND day >= '2027-01-01'"}}}


def test_monitors_are_refreshed_first_and_a_failure_hides_no_check(db):
    with dq.connect(db) as con:
        con.execute("""
            CREATE TABLE daily AS
            SELECT DATE '2026-12-31' - i::INT AS day, 100 + i % 7 * 10 + (hash(i) % 5)::INT AS claims
            FROM range(200) AS days (i)
        """)
        dq.train(con, "volume", dq.Monitor(time="day"), "daily", target="claims")
        con.execute("INSERT INTO daily VALUES ('2027-01-01', 9000)")

    def outcomes(con):
        return [(result.check_name, result.status) for result in dq.audit(con, CHECKS).results]

    with dq.connect(db, read_only=True) as con:
        assert outcomes(con) == [("refresh of volume", "warn"), ("calm", "pass")]
    with dq.connect(db) as con:
        assert outcomes(con) == [("calm", "fail")]
        con.execute("CREATE TABLE kept AS FROM daily; DELETE FROM daily")
        assert dq.audit(con, CHECKS).results[-1].message.startswith("empty source: daily")
        con.execute("INSERT INTO daily FROM kept")
        assert outcomes(con) == [("calm", "fail")]
        con.execute("ALTER TABLE daily RENAME claims TO gone")
        assert outcomes(con) == [("refresh of volume", "error"), ("calm", "fail")]
