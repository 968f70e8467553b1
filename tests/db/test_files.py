"""No file that holds rows or values is more readable than its database."""

import os
import stat
import struct

import pytest

import dq_plugin as dq
from dq_plugin.db.files import Access, new_file

WRITERS = {
    "snapshot": dq.publish,
    "parquet snapshot": lambda con, path: dq.publish(con, path, parquet=True),
    "report": dq.report,
    "export": lambda con, path: dq.export(con, "card", path),
    "failing rows": dq.export_failures,
}


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "source.duckdb"
    with dq.connect(path) as con:
        con.execute("CREATE TABLE t AS SELECT i % 10 AS x, hash(i) % 12 < x AS bad FROM range(900) r(i)")
        dq.train(con, "card", dq.Scorecard(), "t", target="bad")
        dq.audit(con, {"checks": {"large": {"query": "FROM t WHERE x = 9"}}})
        yield con, path


@pytest.fixture
def source(opened):
    """A connection, and its file, which anybody can read."""
    _, path = opened
    umask = os.umask(0o022)
    set_list(path, "access", None)
    path.chmod(0o644)
    path.parent.chmod(0o755)
    yield opened
    os.umask(umask)


def set_list(path, kind, account):
    """Let one more account read, by an access control list as Linux stores it. None leaves only the mode."""
    entries = [
        (1, 7, 0),
        *([(2, 5, account)] if account else []),
        (4, 0, 0),
        *[(16, 5, 0)] * bool(account),
        (32, 0, 0),
    ]
    try:
        os.setxattr(
            path,
            f"system.posix_acl_{kind}",
            b"\2\0\0\0" + b"".join(struct.pack("<HHI", *each) for each in entries),
        )
    except (AttributeError, OSError):
        if account:
            pytest.skip("the file system has no access control lists")


def modes(folder):
    return {stat.S_IMODE(path.stat().st_mode) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    ("file_mode", "folder_mode", "expected"),
    [(0o644, 0o755, 0o644), (0o600, 0o755, 0o600), (0o644, 0o700, 0o600), (0o644, 0o750, 0o640)],
)
def test_the_database_and_its_folder_limit_who_can_read(
    source, tmp_path, writer, file_mode, folder_mode, expected
):
    con, path = source
    path.chmod(file_mode)
    path.parent.chmod(folder_mode)
    WRITERS[writer](con, tmp_path / "out.csv")
    assert modes(tmp_path) == {expected}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_database_with_an_access_list_gives_private_files(source, tmp_path, writer):
    con, path = source
    set_list(path, "access", 12345)
    WRITERS[writer](con, tmp_path / "out.csv")
    assert modes(tmp_path) == {0o600}


def test_the_list_of_the_new_files_folder_lets_nobody_else_in(source, tmp_path):
    con, path = source
    path.chmod(0o640)
    set_list(tmp_path, "default", 12345)
    dq.publish(con, tmp_path / "out", only="t", parquet=True)
    assert not any("system.posix_acl_access" in os.listxattr(each) for each in tmp_path.rglob("*"))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(source, tmp_path):
    (target := tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), new_file(source[0], target) as new:
        new.write_text("half")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("mode", "expected"), [(0o640, 0o600), (0o664, 0o644), (0o604, 0o600)])
def test_a_group_that_cannot_be_kept_gains_nothing(db, tmp_path, monkeypatch, mode, expected):
    def refuse(*arguments):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    for path in (db, target := tmp_path / "out"):
        path.touch()
        path.chmod(mode)
    access = Access(str(db), target, target)
    access._group += 1
    access.apply(target)
    assert stat.S_IMODE(target.stat().st_mode) == expected
