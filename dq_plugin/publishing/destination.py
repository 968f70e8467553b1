"""The snapshot's place on disk: what may be replaced, who may read it, and the swap itself."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from duckdb import ConnectionException, DuckDBPyConnection

from dq_plugin.catalog import objects
from dq_plugin.connection import open_database
from dq_plugin.errors import DatabaseError, SettingError
from dq_plugin.fetching import value
from dq_plugin.publishing.contents import MANIFEST, relations

_MAGIC = slice(8, 12)


def check_replaceable(con: DuckDBPyConnection, target: Path, wait: float) -> None:
    """Only an earlier snapshot is ever replaced, and only if nobody has kept work of their own in it."""
    if not target.parent.is_dir():
        raise SettingError(f'There is no folder "{target.parent}". Create it, or give another path.')
    if target.suffix == ".wal":
        raise SettingError(f'DuckDB keeps names such as "{target.name}" for its logs. Give another path.')
    if not target.exists():
        return
    for (path,) in con.execute("SELECT path FROM duckdb_databases() WHERE path IS NOT NULL").fetchall():
        if Path(path).exists() and target.samefile(path):
            raise SettingError(
                f'"{target}" is the database that is being read. Give the snapshot its own path.'
            )
    unrelated = SettingError(f'"{target}" exists and is no snapshot, so it stays. Give another path.')
    if not _is_database(target):
        raise unrelated
    with _opened(target, wait) as old:
        found = relations(old)
        if MANIFEST not in found:
            raise unrelated
        published = value(old, f"SELECT names FROM {MANIFEST.name}")
        ours = {MANIFEST.name, *published, *(each.name for each in objects.owned(old))}
        for added in {item.label for item in found} - ours:
            raise SettingError(
                f'"{added}" was added to the snapshot "{target}", and publishing would lose it. '
                "Move it to the source and delete the snapshot, or give another path."
            )


@contextmanager
def staging(target: Path) -> Iterator[Path]:
    """A private, empty folder beside the target, held by one publish at a time.

    Its name is fixed, so that the next publish clears what a killed one left.
    """
    import fcntl

    folder = target.with_name(f".{target.name}.publishing")
    folder.mkdir(mode=0o700, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            busy = True
        else:
            # A publish that has just ended has taken this file away.
            busy = os.fstat(lock.fileno()).st_nlink == 0
        if busy:
            raise DatabaseError(f'Another publish is writing "{target}". Try again when it has ended.')
        work = folder / "work"
        shutil.rmtree(work, ignore_errors=True)
        try:
            work.mkdir()
            yield work
        finally:
            shutil.rmtree(work, ignore_errors=True)
            shutil.rmtree(folder, ignore_errors=True)


class Access:
    """The permissions for all that is published: no wider than the source's, or than the last snapshot's."""

    def __init__(self, source: str | None, previous: Path) -> None:
        """`previous` is the last snapshot, or a new file, which shows the umask."""
        self._group = None if source is None else Path(source).stat().st_gid
        allowed = 0o600 if source is None else Path(source).stat().st_mode
        self._mode = allowed & previous.stat().st_mode & 0o666

    def apply(self, path: Path) -> None:
        mode = self._mode
        if self._group is not None:
            try:
                os.chown(path, -1, self._group)
            except PermissionError:
                # Those in our group are mere others to the source, and those in its group are others here.
                shared = mode & (mode >> 3) & stat.S_IRWXO
                mode = mode & stat.S_IRWXU | shared << 3 | shared
        path.chmod(mode | (mode & 0o444) >> 2 | stat.S_IRWXU if path.is_dir() else mode)


def flush(path: Path) -> None:
    """Get a file or a folder's listing onto the disk, so that a power cut cannot undo it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def swap(new: Path, target: Path) -> None:
    flush(new)
    # A log left by a client that wrote to the old snapshot would be replayed onto the new one.
    Path(f"{target}.wal").unlink(missing_ok=True)
    new.replace(target)
    flush(target.parent)


def _is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(_MAGIC.stop)[_MAGIC] == b"DUCK"


def _opened(target: Path, wait: float) -> DuckDBPyConnection:
    try:
        return open_database(target, read_only=True, wait=wait)
    except ConnectionException as error:
        raise DatabaseError(
            f'This process has "{target}" open for writing, or with other settings. Close it first.'
        ) from error
    except DatabaseError as error:
        cause = str(error).splitlines()[0].split(". Close it")[0].rstrip(".")
        raise DatabaseError(f"{cause}.\nA snapshot's readers must open it read-only.") from error
