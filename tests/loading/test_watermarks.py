"""However a source grows, its extracts together are its rows, each once."""

import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import replace

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dq_plugin as dq
from dq_plugin.db.errors import DataError, SettingError
from dq_plugin.loading.extracts import Extract, fetched


class Feed:
    """A source's table `t (w, x)`, and the mark of its latest extract."""

    def __init__(self, con, source, url):
        self.con, self.execute, self.url = con, source.execute, url

    def start(self, type):
        self.execute("DROP TABLE IF EXISTS t")
        self.execute(f"CREATE TABLE t (w {type}, x INTEGER)")
        self.extract, self.mark = Extract(self.url, "t", watermark="W"), None

    def night(self, *rows, **changes):
        """Add rows, and give the x of those that the next extract has."""
        for w, x in rows:
            self.execute(f"INSERT INTO t (w, x) VALUES ({'NULL' if w is None else repr(w)}, {x})")
        with fetched(self.con, replace(self.extract, **changes), self.mark) as found:
            self.mark = found.mark
            return [x for (x,) in self.con.execute(f"SELECT x FROM ({found.select})").fetchall()]


@pytest.fixture(params=["sqlite", "postgres"])
def feed(request, con, tmp_path):
    if request.param == "sqlite":
        url, source = f"sqlite:///{tmp_path}/a.db", sqlite3.connect(tmp_path / "a.db", isolation_level=None)
        source.execute("PRAGMA synchronous = off")
    else:
        source = psycopg.connect(url := request.getfixturevalue("postgres"), autocommit=True)
    with closing(source):
        yield Feed(con, source, url)


def test_each_night_gives_just_its_new_rows_with_ties_copies_and_nulls(feed):
    rows = st.lists(st.tuples(st.sampled_from([None, 0, 0, 1]), st.integers(0, 1)), max_size=4)

    @settings(max_examples=6)
    @given(
        st.lists(rows, min_size=3, max_size=4), st.sampled_from([("BIGINT", 2**60, 1), ("REAL", 0.1, 0.1)])
    )
    def play(nights, kind):
        type, last, unit = kind
        feed.start(type)
        for night in nights:
            added = [(None if step is None else (last := last + step * unit), x) for step, x in night]
            assert Counter(feed.night(*added)) == Counter(x for _, x in added)

    play()


def test_times_compare_as_times_and_one_in_the_future_hides_no_row(feed, monkeypatch):
    feed.start("TIMESTAMPTZ")
    assert feed.night(("2025-10-26T02:30:00+02:00", 1), ("2999-01-01 00:00:00Z", 2)) == [1, 2]
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    assert feed.night(("2025-10-26 02:15:00+01:00", 3), ("2025-10-26 00:30:00Z", 4)) == [3, 4]
    assert feed.night() == []


def test_since_starts_the_first_extract_and_a_new_column_doubles_nothing(feed, con):
    feed.start("INTEGER")
    assert feed.night((8, 1), (9, 2), (10, 3), since="9") == [2, 3]
    feed.execute("ALTER TABLE t ADD COLUMN y INTEGER DEFAULT 0")
    assert feed.night((10, 4), since="9") == [4]
    feed.execute("DELETE FROM t WHERE w = 10")
    assert feed.night() == feed.night() == []
    with pytest.raises(SettingError, match='had the watermark "w"'):
        feed.night(watermark="x")
    assert dq.load(con, "t", feed.url, query="SELECT w + 0 AS v FROM t", watermark="v", since="9").rows == 1


def test_text_is_no_watermark(feed):
    feed.start("TEXT")
    with pytest.raises(DataError, match="only numbers, or only dates"):
        feed.night(("9", 1), ("10", 2))


@pytest.mark.parametrize("feed", ["sqlite"], indirect=True)
def test_loose_types_lose_and_double_no_row(feed):
    feed.start("")
    feed.execute("ALTER TABLE t ADD COLUMN \" seen 'at' \" DEFAULT '2026-01-01 10:00:00Z'")
    assert feed.night(("2026-01-01", 1)) == [1]
    feed.execute("INSERT INTO t VALUES ('2026-01-01', 2, 'never')")
    assert feed.night() == [2]
    with pytest.raises(DataError, match="cannot be compared"):
        feed.night((1767312000, 3))
