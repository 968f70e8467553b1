"""What publishing may replace, and who may read the result."""

import stat
import subprocess
import sys

import duckdb
import pytest

import dq_plugin as dq
from dq_plugin.db.files import new_file


@pytest.fixture
def source(db):
    with dq.connect(db) as con:
        yield con.execute("CREATE TABLE t AS SELECT 1 AS x")


def modes(snapshot):
    paths = [snapshot, *snapshot.parent.glob("*.parquet"), *snapshot.parent.glob("*.parquet/**/*")]
    return {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths}


def test_the_source_is_never_replaced_under_any_name(source, db, tmp_path):
    (tmp_path / "soft").symlink_to(db)
    (tmp_path / "hard").hardlink_to(db)
    for path in (db, tmp_path / "soft", tmp_path / "hard"):
        with pytest.raises(dq.DqError, match="is the database that is being read"):
            dq.publish(source, path)
    with pytest.raises(dq.DqError, match="for its logs"):
        dq.publish(source, f"{db}.wal")


def test_other_files_stay(source, tmp_path):
    (tmp_path / "notes.csv").write_text("a,b\n1,2\n")
    (tmp_path / "folder").mkdir()
    dq.connect(tmp_path / "other.duckdb").close()
    for name in ("notes.csv", "folder", "other.duckdb"):
        before = (tmp_path / name).stat()
        with pytest.raises(dq.DqError, match="is not a snapshot, so it stays"):
            dq.publish(source, tmp_path / name)
        assert (tmp_path / name).stat().st_mtime_ns == before.st_mtime_ns
    with pytest.raises(dq.DqError, match="There is no folder"):
        dq.publish(source, tmp_path / "missing" / "s.duckdb")


def test_a_users_folder_of_parquet_files_stays(source, snapshot):
    (theirs := snapshot.with_suffix(".duckdb.parquet") / "1234567890123456").mkdir(parents=True)
    with pytest.raises(dq.DqError, match="not a snapshot's folder"):
        dq.publish(source, snapshot, parquet=True)
    dq.publish(source, snapshot)
    assert theirs.exists()


def test_a_snapshot_of_the_first_format_is_replaced(source, snapshot):
    with duckdb.connect(snapshot) as con:
        con.execute("CREATE TABLE t (x INT); CREATE TABLE _dq_contents AS SELECT ['t'] AS names")
    assert "t" in dq.publish(source, snapshot).tables


def test_work_kept_in_a_snapshot_stays(source, snapshot):
    dq.publish(source, snapshot, only="t")
    dq.connect(snapshot).close()
    dq.publish(source, snapshot)
    with duckdb.connect(snapshot) as con:
        con.execute("CREATE TABLE notes (x INT)")
        with pytest.raises(dq.DqError, match="This process has"):
            dq.publish(source, snapshot)
    with pytest.raises(dq.DqError, match='"notes" was added to the snapshot'):
        dq.publish(source, snapshot)


def test_a_writer_on_the_snapshot_is_named_and_its_log_is_not_replayed(source, snapshot):
    dq.publish(source, snapshot)
    script = (
        "import duckdb, sys; c = duckdb.connect(sys.argv[1]); c.execute('DELETE FROM t'); print(); input()"
    )
    command = [sys.executable, "-uc", script, snapshot]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(dq.DqError, match=rf"(?s)PID {writer.pid}.*must open it read-only"):
            dq.publish(source, snapshot)
        writer.kill()
    dq.publish(source, snapshot)
    with duckdb.connect(snapshot) as con:
        assert con.execute("FROM t").fetchall() == [(1,)]


def test_two_publishes_do_not_mix(source, snapshot):
    with new_file(source, snapshot) as new:
        new.touch()
        with pytest.raises(dq.DqError, match="Another command"):
            dq.publish(source, snapshot)
        assert stat.S_IMODE(new.parent.stat().st_mode) == 0o700


@pytest.mark.parametrize(("mode", "folder_mode"), [(0o600, 0o700), (0o640, 0o750)])
def test_permissions_are_no_wider_than_the_sources(source, db, snapshot, parquet, mode, folder_mode):
    db.chmod(0o644)
    dq.publish(source, snapshot, parquet=parquet)
    db.chmod(mode)
    dq.publish(source, snapshot, parquet=parquet)
    assert modes(snapshot) == {(False, mode), *[(True, folder_mode)] * parquet}
    assert snapshot.stat().st_gid == db.stat().st_gid


def test_a_narrowed_snapshot_stays_narrow_and_memory_gives_a_private_one(source, con, snapshot, tmp_path):
    dq.publish(source, snapshot)
    snapshot.chmod(0o400)
    dq.publish(source, snapshot)
    assert modes(snapshot) == {(False, 0o400)}
    assert modes(dq.publish(con, tmp_path / "memory.duckdb").path) == {(False, 0o600)}


def test_earlier_publishes_go(source, snapshot):
    for _ in range(3):
        folder = dq.publish(source, snapshot, parquet=True).parquet
    assert len(list(folder.iterdir())) == 1
    dq.publish(source, snapshot)
    assert not folder.exists()


@pytest.mark.parametrize(
    "select", ["SELECT id FROM people", "FROM people WHERE id = 2", "SELECT id, '' AS name FROM people"]
)
def test_one_publish_removes_what_a_view_no_longer_shows(con, snapshot, select):
    def traces():
        return any(b"SECRET" in path.read_bytes() for path in snapshot.parent.rglob("*") if path.is_file())

    con.execute("CREATE TABLE people AS FROM (VALUES (1, 'SECRET'), (2, 'public')) t(id, name)")
    for view, expected in (("FROM people", True), (select, False)):
        con.execute(f"CREATE OR REPLACE VIEW shown AS {view}")
        dq.publish(con, snapshot, only="shown", parquet=True)
        assert traces() == expected
