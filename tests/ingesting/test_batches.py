"""Releases and withdrawals, and what becomes of kept rows."""

import random
from collections import Counter

import duckdb
import pytest

import dq_plugin as dq
from dq_plugin.db.fetching import column_types


@pytest.mark.parametrize("key", ["id", ()])
def test_withdrawing_any_batch_leaves_what_the_others_would_have_made(con, offer, rows, key):
    chance, start, live = random.Random(1), [(0, 0, None), (1, 0, None)], {}
    con.execute("CREATE TABLE t AS FROM (VALUES (0, 0, NULL::INT), (1, 0, NULL)) AS v(id, x, y)")
    for _ in range(14):
        if len(live) > chance.randrange(1, 6):
            batch_id = chance.choice(list(live))
            dq.withdraw(con, batch_id)
            del live[batch_id]
        else:
            new = [(i, chance.randrange(2), chance.choice([None, 1])) for i in chance.sample(range(5), 3)]
            text = "".join(f"{i},{x},{y or ''}\n" for i, x, y in new)
            if (batch := offer(f"id,x,y\n{text}", key=key, update=bool(key))).status == "loaded":
                live[batch.batch_id] = new
        expected = [*start, *(row for new in live.values() for row in new)]
        assert Counter(rows()) == Counter({row[0]: row for row in expected}.values() if key else expected)
    for batch_id in live:
        dq.withdraw(con, batch_id)
    assert Counter(rows()) == Counter(start) and (not key or rows() == start)


def test_a_withdrawal_refuses_to_leave_rows_behind_unless_forced(con, offer, rows):
    batch = offer("a,b\n1,x\n2,y\n")
    con.execute(
        "UPDATE t SET b = 'z' WHERE a = 1; ALTER TABLE t ADD c INT DEFAULT 7; ALTER TABLE t ALTER a TYPE INT"
    )
    with pytest.raises(dq.DqError, match="1 row of batch 1 cannot be found"):
        dq.withdraw(con, batch.batch_id)
    assert len(rows()) == 2
    dq.withdraw(con, batch.batch_id, force=True)
    assert rows() == [(1, "z", 7)]
    assert offer("a,b\n1,x\n2,y\n").status == "loaded"


def test_a_key_that_came_again_after_a_deletion_belongs_to_the_later_batch(con, offer, rows):
    offer("id,x\n1,a\n", key="id")
    con.execute("DELETE FROM t")
    offer("id,x\n1,b\n")
    dq.withdraw(con, 1)
    assert rows() == [(1, "b")]


def test_a_late_release_does_not_replace_newer_rows(con, offer, rows):
    offer("id,x\n1,1\n", key="id")
    held = offer("id,x\n1,2\n2,2\n3,bad\n", update=True)
    offer("id,x\n1,9\n1,3\n", update=True, max_share=1)
    assert "1 row: would replace a newer row" in dq.release(con, held.batch_id).reasons
    assert rows() == [(1, 3), (2, 2)]
    assert dq.release(con, offer("id,x\n2,5\n").batch_id, update=True).warnings == [
        "released despite this: Over 5% of its rows fail: 1 of 1"
    ]
    assert rows() == [(1, 3), (2, 5)]


def test_columns_that_come_and_go(con, offer, rows):
    offer("a,b\n1,x\n")
    con.execute("CREATE VIEW v AS FROM t")
    new = offer("a,b,c\n2,y,0.5\n")
    with pytest.raises(dq.DqError, match="--add-columns"):
        dq.release(con, new.batch_id)
    dq.release(con, new.batch_id, add_columns=True)
    assert rows("FROM v") == [(1, "x", None), (2, "y", 0.5)]
    dq.withdraw(con, new.batch_id)
    assert rows("FROM v") == [(1, "x")]

    renamed = offer("a,bee\n3,z\n")
    assert renamed.reasons == ['It has 1 new column: "bee"', 'It lacks 1 column: "b"']
    con.execute(f"ALTER TABLE t_held_{renamed.batch_id} RENAME bee TO b")
    dq.release(con, renamed.batch_id)
    dq.release(con, offer("a\n4\n").batch_id)
    assert offer("a\n5\n").status == "loaded"
    assert rows() == [(1, "x"), (3, "z"), (4, None), (5, None)]


def test_a_held_file_that_comes_again_is_kept_once_and_loaded_once(con, offer, rows):
    offer("a\n1\n")
    assert [offer("a\n1.5\n").batch_id for _ in range(2)] == [2, 2]
    offer("a\n1.5\n", types={"a": "DOUBLE"})
    assert rows("SELECT status, discarded FROM dq_batches ORDER BY batch_id") == [
        ("loaded", 0), ("repeated", 1), ("loaded", 0),
    ]  # fmt: skip
    with pytest.raises(dq.DqError, match="repeated"):
        dq.release(con, 2)


def test_rows_that_the_user_deletes_are_counted_as_discarded(con, offer):
    offer("a\n1\n")
    batch = offer("a\n2\nx\ny\n")
    con.execute("DELETE FROM t_held_2 WHERE a = 'x'")
    batch = dq.release(con, batch.batch_id)
    assert (batch.received, batch.rows, batch.quarantined, batch.discarded) == (3, 1, 1, 1)


def test_a_dropped_table_starts_afresh(con, offer):
    offer("a\n1\n")
    con.execute("DROP TABLE t")
    assert offer("a\n1\n", types={"a": "DOUBLE"}).rows == 1 and column_types(con, "t") == {"a": "DOUBLE"}


def test_kept_rows_are_in_no_snapshot_or_report_and_outlast_the_plugin(con, offer, rows, tmp_path):
    offer("id,n,name\n1,1,old\n", key="id")
    offer("id,n,name\n1,1,public\n2,secret2,x\n", update=True, max_share=1)
    offer("id,n,name\n3,secret3,x\n")
    assert "secret" not in str(rows("FROM dq_batches"))
    tables = dq.publish(con, tmp_path / "all.duckdb").tables
    with duckdb.connect(tmp_path / "all.duckdb", read_only=True) as snapshot:
        published = [snapshot.sql(f'SELECT COLUMNS(*)::VARCHAR FROM "{name}"').fetchall() for name in tables]
    assert "dq_batches" in tables and "_dq_t_journal" not in tables and "secret" not in str(published)
    assert dq.publish(con, tmp_path / "part.duckdb", only="t_quarantine").tables == {"t_quarantine": 1}
    dq.report(con, tmp_path / "report.html")
    assert "secret" not in (tmp_path / "report.html").read_text()
    dq.uninstall(con)
    assert rows("SHOW TABLES") == [("t",), ("t_held_3",), ("t_quarantine",)]


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("a\n1\n", {"update": True}, "--key"),
        ("a\n1\n", {"key": "b"}, '--key names "b"'),
        ("a\n1\n", {"types": {"a": "INT; DROP TABLE x"}}, "no type"),
        ("a\n1\n", {"table": "dq_batches"}, "belongs to the plugin"),
        ("a,dq_batch\n1,1\n", {}, "plugin's own use"),
        ('a\n"1\n', {}, "never closes"),
    ],
)
def test_a_mistake_stores_no_batch(con, offer, rows, text, settings, message):
    with pytest.raises(dq.DqError, match=message):
        offer(text, **settings)
    assert offer("a\n1\n").batch_id == 1


def test_an_id_that_excel_has_shortened_stays_out(offer, rows):
    offer("id\n1\n")
    assert offer("id\n1.23457E+11\n4E+11\n1e+05\n", max_share=1).quarantined == 2
    assert rows() == [(1,), (100000,)]


def test_first_values_that_read_two_ways_stay_out_until_a_flag_tells(con, offer, rows):
    offer("id,day\n1,\n")
    batch = offer("id,day\n2,03/04/2026\n")
    assert not batch and "--date-format" in batch.reasons[-1]
    dq.release(con, batch.batch_id, date_format="%m/%d/%Y")
    assert rows("SELECT day::VARCHAR FROM t") == [(None,), ("2026-03-04",)]
