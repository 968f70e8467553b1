"""The manager's view of the checks."""

from dq_plugin import audit, import_verdicts, scan
from dq_plugin.reporting.review_queries import ReviewQueries
from tests.reporting.pages import words, written

CHECKS = {
    "checks": {
        "large": {"query": "FROM claims WHERE paid > 700", "key": "id"},
        "few": {"query": "FROM claims WHERE id = 7"},
    }
}


def test_rows_are_counted_by_their_state_on_each_day(con, tmp_path):
    def next_day():
        con.execute("UPDATE dq_results SET started_at = started_at - INTERVAL 24 HOUR")
        con.execute("UPDATE dq_verdicts SET decided_at = decided_at - INTERVAL 24 HOUR")

    con.execute("CREATE TABLE claims AS SELECT i AS id, i AS age, 10 * i AS paid FROM range(1, 101) t (i)")
    audit(con, CHECKS)
    next_day()
    given = tmp_path / "verdicts.csv"
    given.write_text("check_name,key,verdict\nlarge,71,cleared\nlarge,72,cleared\nlarge,100,confirmed\n")
    import_verdicts(con, given)
    text = words(written(con, tmp_path))
    assert f"large 27 1 2 paid {sum(range(730, 1000, 10)):,}" in text
    assert "few 1 0 0 paid (too few rows to show)" in text and "Review over time" in text
    next_day()
    # A verdict holds only for the row as it was, and a check that did not run keeps its rows.
    con.execute("UPDATE claims SET paid = 2000 WHERE id = 100")
    audit(con, CHECKS, only="large")
    tallies = ReviewQueries(con, ["large", "few"]).tallies()
    assert [each[1:] for each in tallies["large"]] == [(30, 0, 0), (27, 1, 2), (28, 0, 2)]
    assert [each[1:] for each in tallies["few"]] == [(1, 0, 0)] * 3
    assert "few 1 0 0 paid 70" in words(written(con, tmp_path, rows=1))


def test_a_placeholder_that_a_scan_has_found_is_no_money(con, tmp_path):
    con.execute(
        "CREATE TABLE claims AS "
        "SELECT i AS id, if(i < 3, 9999999, 600 + i % 150) AS paid FROM range(600) t (i)"
    )
    audit(con, CHECKS)
    scan(con, "claims", key="id")
    total = 4 * sum(range(701, 750))
    assert f"paid {total:,} in 196 rows, without 3 placeholders" in words(written(con, tmp_path))
