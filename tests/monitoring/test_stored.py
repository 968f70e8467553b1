"""What a monitor stores: its state's version, and views that no client's settings can change."""

import hashlib
import lzma

import duckdb
import pandas as pd
import pytest

import dq_plugin as dq
from dq_plugin import catalog
from dq_plugin.db.quoting import identifier
from dq_plugin.monitoring.engine import Engine
from dq_plugin.monitoring.judge import MEMORY, Arrays
from tests.monitoring.metrics import assert_same, daily, put, scored, watch
from tests.support import ROOT, duckdb14

LAYOUTS = {
    b"dq-median 2\n": "518a5ca164ff4fc5",
    b"dq-median 3\n": "e67d82ece2b0e981",
    b"dq-median 4\n": "e67d82ece2b0e981",
    b"dq-median 5\n": "ba227b532057571a",
}
"""Add a line for a new version, and never change one."""


def test_a_change_of_layout_takes_a_new_version():
    layout = f"{MEMORY.descr} {Arrays._fields}".encode()
    assert hashlib.sha256(layout).hexdigest()[:16] == LAYOUTS[Engine.state_version]


def test_a_state_of_another_version_is_never_read(con):
    frame = daily(200)
    whole = watch(con, frame, train=60, late=5)
    watch(con, frame[:150], train=60, late=5)
    for state in (b"dq-state 2\n", b"dq-median 20\n", None):
        con.begin()
        con.execute(f"UPDATE {identifier(catalog.table_name('m', 2, 'watches'))} SET state = ?", [state])
        con.execute("INSERT INTO metric FROM frame OFFSET 150")
        assert dq.refresh(con, "m").points == 50
        assert_same(scored(con), whole)
        con.rollback()


def test_a_monitor_of_release_010_refreshes_to_the_same_results(db):
    db.write_bytes(lzma.decompress((ROOT / "tests/project/formats/1.duckdb.xz").read_bytes()))
    with dq.connect(db) as con:
        before = con.sql("FROM watch_scored").df()
        con.execute("INSERT INTO claims BY NAME SELECT max(day) + 1 AS day, 1e6 AS claims FROM claims")
        dq.refresh(con, "watch")
        after = con.sql("FROM watch_scored").df()
    pd.testing.assert_frame_equal(after[:-1], before, rtol=1e-6)
    assert after.dq_flag.iloc[-1]
    assert after.dq_votes.iloc[-1] >= 2


@pytest.mark.parametrize(("counts", "read_only"), [(True, True), ("daily", False), (False, False)])
def test_connecting_migrates_the_tables_of_release_010(db, counts, read_only):
    db.write_bytes(lzma.decompress((ROOT / "tests/project/formats/1.duckdb.xz").read_bytes()))
    with duckdb.connect(db) as con:
        con.execute("UPDATE dq_models SET settings = json_merge_patch(settings, ?)", [{"counts": counts}])
        zero, gap = con.sql("SELECT slot FROM _dq_watch_v1_points ORDER BY slot LIMIT 2").fetchall()
        con.execute("UPDATE _dq_watch_v1_points SET value = 0 WHERE slot = ?", zero)
        con.execute("UPDATE _dq_watch_v1_points SET value = NULL, missing = 1 WHERE slot = ?", gap)
    with dq.connect(db, read_only=read_only) as con:
        empty = con.sql("SELECT slot FROM _dq_watch_v1_points WHERE has_rows IS NOT TRUE ORDER BY slot")
        assert empty.fetchall() == ([zero, gap] if counts else [gap])
        assert con.sql("SELECT checksum FROM _dq_watch_v1_watches").fetchall() == [(0,)]


def test_no_setting_of_a_client_changes_a_view(db):
    frame = daily(120).assign(t=lambda rows: rows.t.dt.tz_localize("UTC")).drop(70)
    frame.loc[[90, 91, 110], "v"] = 9000, 90_000, 9000
    with dq.connect(db) as con:
        put(con, pd.concat([frame.assign(s=name) for name in ("a", "A", "B", None)]))
        dq.train(con, "m", dq.Monitor("t", "s", timezone="UTC"), "metric", target="v")
    queries = [
        "SELECT s, epoch(t), dq_flag FROM m_scored",
        "SELECT s, kind, epoch(started), epoch(ended), points, peak_value FROM m_incidents",
        "SELECT s, epoch(step) FROM m_series",
    ]
    settings = (
        "SET default_order = 'desc'; SET default_null_order = 'nulls_first'; SET integer_division = true; "
        "SET TimeZone = 'Asia/Kathmandu'; SET default_collation = 'nocase'"
    )
    with duckdb.connect(db, read_only=True) as con:
        expected = [list(map(list, con.sql(query).fetchall())) for query in queries]
        con.execute(settings)
        assert [list(map(list, con.sql(query).fetchall())) for query in queries] == expected
    assert duckdb14(db, settings, *queries)[1:] == expected
    assert [row[0] for row in expected[2]] == ["A", "B", "a", None]
    assert [row[4:] for row in expected[1][:3]] == [[1, None], [2, 90_000], [1, 9000]]
