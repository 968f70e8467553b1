"""Rows that come again, from a file or a database, are neither doubled nor lost."""

import sqlite3
from contextlib import closing

import pytest

import dq_plugin as dq
from dq_plugin.auditing.alerts_delivery import Destination


@pytest.fixture
def source(tmp_path):
    with closing(sqlite3.connect(tmp_path / "source.db", isolation_level=None)) as database:
        database.executescript("PRAGMA synchronous = off; CREATE TABLE t (id INT, v NUMERIC)")
        yield database


@pytest.fixture
def fetch(con, offer, source, tmp_path):
    """Add rows to the source's table, and ingest it."""

    def run(*new, watermark="id", **settings):
        source.executemany("INSERT INTO t (id, v) VALUES (?, ?)", new)
        return dq.ingest(con, "t", f"sqlite:///{tmp_path}/source.db", watermark=watermark, **settings)

    return run


def test_each_table_of_a_source_has_its_own_watermark(source, fetch, rows):
    source.executescript("CREATE TABLE u (id INT, v NUMERIC); INSERT INTO u VALUES (5, 1)")
    fetch((100, 1))
    with pytest.raises(dq.DqError, match="--since or --key"):
        fetch(source_table="u")
    assert fetch(source_table="u", since=0).rows == 1
    source.execute("INSERT INTO u VALUES (6, 1)")
    assert (fetch((101, 1)).rows, fetch(source_table="u").rows, len(rows())) == (1, 1, 4)


def test_a_new_since_fetches_what_the_table_lacks(fetch, rows):
    assert fetch((1, 1), (2, 1), (5, 1), (6, 1), since=5).rows == 2
    assert fetch((7, 1), since=5).rows == 1
    assert fetch((5, 1), since=2).rows == 2
    assert fetch().rows == 0
    assert rows("SELECT id FROM t ORDER BY id") == [(2,), (5,), (5,), (6,), (7,)]


def test_withdrawn_rows_are_fetched_again_and_later_ones_are_not(con, source, fetch, rows):
    for new in [(1, 1)], [(2, 0), (None, 2)], [(3, 3)], [(4, 4), (5, "bad")], [(6, "held")]:
        fetch(*new, max_share=0.5)
    dq.withdraw(con, 2)
    dq.withdraw(con, 3)
    source.execute("UPDATE t SET v = 2 WHERE v = 0")
    assert (fetch((7, 7)).received, fetch().received) == (4, 0)
    assert rows("FROM t ORDER BY id") == [(1, 1), (2, 2), (3, 3), (4, 4), (7, 7), (None, 2)]
    con.execute("DELETE FROM t WHERE id = 3")
    assert fetch().received == 0


def test_text_among_a_sources_numbers_stays_out(fetch, rows):
    fetch((1, 5))
    batch = fetch((2, "n/a"), (3, ""), (4, "(12)"), (5, 1.5), (6, None), max_share=1)
    assert (rows(), batch.quarantined) == ([(1, 5), (5, 1.5), (6, None)], 3)
    assert "VARCHAR" not in str(batch)


def test_a_snapshot_that_returns_to_an_earlier_state_is_loaded(source, fetch, rows):
    fetch((1, 1), watermark=None, key="id")
    for v, status in (2, "loaded"), (1, "loaded"), (1, "repeated"):
        source.execute(f"UPDATE t SET v = {v}")
        assert (fetch(watermark=None, update=True).status, rows()) == (status, [(1, v)])


def test_an_old_update_is_repeated_in_its_folder_and_held_under_a_new_name(con, offer, rows, tmp_path):
    def folder():
        return [x.status for x in dq.ingest(con, "t", sorted(tmp_path.glob("*.csv")), update=True)]

    for line in "1,11", "2,20", "1,12":
        offer(f"id,v\n{line}\n", key="id", update=True)
    assert offer("id,v\n2,20\n", update=True).status == "repeated"
    held = offer("id,v\n1,11\n", update=True)
    assert "equals batch 1" in held.reasons[0]
    assert (folder(), rows()) == (["repeated"] * 4 + ["held"], [(1, 12), (2, 20)])
    dq.release(con, held.batch_id)
    assert (folder(), rows()) == (["repeated"] * 5, [(1, 11), (2, 20)])


def test_a_held_update_that_passes_later_undoes_no_newer_one(con, offer, rows, tmp_path):
    offer("id,v\n1,1\n", key="id")
    assert not offer("id,v\n1,2\n2,x\n", update=True)
    offer("id,v\n1,3\n", update=True)
    dq.ingest(con, "t", tmp_path / "night2.csv", update=True, max_share=1)
    assert rows() == [(1, 3)]


def test_without_a_key_a_file_that_is_mostly_known_adds_only_its_new_rows(con, offer, rows):
    def lines(start, stop):
        return "a,b\n" + "".join(f"{i},{i % 2 or ''}\n" for i in range(start, stop))

    offer(lines(0, 100))
    batch = offer(lines(0, 101))
    assert not batch and batch.reasons[1] == "100 rows: is in the table already"
    assert [dq.release(con, batch.batch_id).rows for _ in range(2)] == [1, 1]
    assert offer(lines(90, 200)).rows == 110
    forced = dq.release(con, batch.batch_id, checks=False)
    assert forced.rows == 101 and "equal rows" in forced.warnings[-1]


def test_a_release_does_not_double_a_file_that_was_sent_again_mended(con, offer, rows):
    offer("v,w\n1,a\n")
    held = offer("v,ww\n2,b\n")
    offer("v,w\n2,b\n")
    con.execute("ALTER TABLE t_held_2 RENAME ww TO w")
    assert (dq.release(con, held.batch_id).quarantined, rows()) == (1, [(1, "a"), (2, "b")])


def test_a_feed_whose_rows_often_repeat_is_loaded(offer):
    offer("a\n1\n1\n2\n2\n3\n")
    assert offer("a\n1\n2\n4\n").rows == 3


def test_a_withdrawal_refuses_rows_that_a_changed_key_has_mixed_up(con, offer, rows):
    offer("id,k\n1,a\n", key="id")
    offer("id,k\n2,a\n")
    offer("id,k\n1,b\n", key=["id", "k"])
    with pytest.raises(dq.DqError, match="another key: 3"):
        dq.withdraw(con, 1)
    dq.withdraw(con, 2)
    assert rows() == [(1, "a"), (1, "b")]


def test_a_file_that_is_cut_off_or_has_no_header_is_held(offer, rows):
    offer("id,day\n1,2026-01-13\n")
    assert "cut off" in offer("id,day\n2,2026-01-1").reasons[0]
    assert not offer("x,secret\ny,z\n") and "secret" not in str(rows("FROM dq_batches"))


def test_an_older_release_is_no_recovery(con, offer, tmp_path, monkeypatch):
    messages, file = [], tmp_path / "alerts.toml"
    monkeypatch.setattr(Destination, "verify", lambda self: None)
    monkeypatch.setattr(Destination, "send", lambda self, title, body, kind: messages.append(body))
    file.write_text('[alerts.team]\nurl = "json://localhost"\n')
    for cell in "1xy":
        offer(f"a\n{cell}\n", checks=file)
    dq.release(con, 2)
    with pytest.raises(dq.DqError):
        offer('a\n"2\n', checks=file)
    dq.release(con, 3)
    offer("a\n2\n", checks=file)
    assert [each.split()[0] for each in messages] == ["FAIL", "ERROR", "RECOVERED"]


def test_a_sources_dates_may_be_in_any_form_but_no_text_is_null(con, fetch, rows):
    con.execute("CREATE TABLE t (id INT, v DATE)")
    assert fetch((1, "31.01.2026"), (2, "NULL"), max_share=1).quarantined == 1
    assert rows("SELECT v::VARCHAR FROM t") == [("2026-01-31",)]


@pytest.mark.parametrize("change", ["DROP w", "RENAME w TO x", "ADD x INT DEFAULT 7"])
def test_a_source_that_changes_its_columns_doubles_no_row(con, source, fetch, rows, change):
    source.executescript("ALTER TABLE t ADD w INT DEFAULT 3; INSERT INTO t (id, v) VALUES (1, 1), (3, 3)")
    fetch()
    source.executescript(f"ALTER TABLE t {change}; INSERT INTO t (id, v) VALUES (3, 4), (2, 2)")
    dq.release(con, fetch().batch_id, add_columns=True)
    assert rows("SELECT id, v FROM t ORDER BY ALL") == [(1, 1), (3, 3), (3, 4)]
    assert fetch(since=1).rows == 1


def test_a_watermark_is_remembered(fetch, rows):
    fetch((1, 1), (2, 2))
    assert fetch(*((i, i) for i in range(3, 9)), watermark=None).rows == 6
    assert (fetch().received, len(rows())) == (0, 8)


@pytest.mark.parametrize("first", ["held", "released", "loaded"])
def test_a_rerun_with_a_forgotten_update_applies_it(con, offer, rows, first):
    offer("id,v\n1,1\n3,1\n", key="id")
    file = "id,v\n1,99\n2,1\n3,99\n"
    assert "add --update" in str(offer(file, max_share=1 if first == "loaded" else 0.05))
    if first == "released":
        dq.release(con, 2)
    offer("id,v\n3,7\n", update=True)
    batch = offer(file, update=True, max_share=0.5)
    assert (batch.status, batch.replaced) == ("loaded", 1 + (first == "held"))
    # Under another name, a file that never entered is a new one.
    assert sorted(rows()) == [(1, 99), (2, 1), (3, 99 if first == "held" else 7)]
    dq.withdraw(con, batch.batch_id)
    assert sorted(rows()) == [(1, 1), (3, 7)]


def test_a_rerun_with_another_key_updates_nothing(offer, rows):
    offer("id,who\n1,7\n", key="who")
    offer("id,who\n2,7\n3,8\n", max_share=1)
    assert offer("id,who\n2,7\n3,8\n", key="id", update=True).status == "repeated"
    assert rows() == [(1, 7), (3, 8)]


@pytest.mark.parametrize("max_share", [0.05, 1])
def test_a_forgotten_update_reaches_behind_the_watermark(fetch, rows, max_share):
    fetch((1, 1), watermark="v", key="id")
    fetch((1, 2), (2, 2), watermark="v", max_share=max_share)
    fetch((1, 3), watermark="v", max_share=max_share)
    assert "LOADED  batch 3" in str(fetch((4, 4), watermark="v", update=True))
    assert sorted(rows()) == [(1, 3), (2, 2), (4, 4)]


def test_a_forgotten_update_overrules_nothing_else(con, fetch, rows):
    checks = {"checks": {"c": {"query": "SELECT max(v) FROM t HAVING max(v) > 5"}}}
    fetch((1, 1), watermark="v", key="id", checks=checks)
    fetch((1, 9), watermark="v")
    assert "HELD  batch 2" in str(fetch(watermark="v", update=True))
    assert rows() == [(1, 1)]
    dq.release(con, 2)
    assert rows() == [(1, 9)]


def test_a_forgotten_update_lets_no_text_in_as_null(fetch, rows):
    fetch((1, 1), key="id")
    fetch((1, 2), (2, "n/a"), max_share=1)
    fetch(update=True)
    assert (rows(), rows("SELECT v FROM t_quarantine")) == ([(1, 2)], [("n/a",)])
