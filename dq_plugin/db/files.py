"""Write a file from a database: whole or not at all, and no more readable than the database."""

import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from duckdb import DuckDBPyConnection

from dq_plugin.db.connections import current_file
from dq_plugin.db.errors import DatabaseError, SettingError

_OWNER_ONLY = 0o600
_ACCESS_LIST = "system.posix_acl_access"


@contextmanager
def new_file(con: DuckDBPyConnection, target: Path, *, private: bool = False) -> Iterator[Path]:
    """A path to write to, in a private folder of its own. When the block ends, that file replaces `target`.

    A `private` file is its owner's only.
    """
    require_folder(target := target.expanduser())
    target = target.resolve()
    with _staging(target) as work:
        yield (new := work / "new")
        Access(None if private else current_file(con)[1], target, new).apply(new)
        flush(new)
        new.replace(target)
        flush(target.parent)


@contextmanager
def new_files(source: Path | None, targets: Sequence[Path]) -> Iterator[list[Path]]:
    """Private paths with the targets' names. When the block ends, all become their targets, or none does.

    They replace nothing, and are no more readable than the `source` file. Without one, only the owner reads.
    """
    targets = [each.resolve() for each in targets]
    with ExitStack() as stack:
        drafts = [stack.enter_context(_staging(each)) / each.name for each in targets]
        yield drafts
        with ExitStack() as undo:
            for draft, target in zip(drafts, targets, strict=True):
                Access(str(source) if source else None, target, draft).apply(draft)
                draft.chmod(draft.stat().st_mode | _OWNER_ONLY)  # The source may be read-only.
                flush(draft)
                undo.callback(_take_back, target, draft.stat())
                _place(draft, target)
                flush(target.parent)
            undo.pop_all()


def require_new(*targets: Path) -> None:
    """Refuse paths that cannot each become a new file."""
    for i, target in enumerate(targets):
        require_folder(target)
        if os.path.lexists(target):
            raise SettingError(f'"{target}" exists already, so it stays. Give another path.')
        if not is_writable(target.parent):
            raise SettingError(f'The folder of "{target}" may not be written. Give another path.')
        if target.resolve() in (each.resolve() for each in targets[:i]):
            raise SettingError(f'"{target}" is given for two files. Give each a path of its own.')


def is_writable(folder: Path) -> bool:
    """A folder that is marked read-only for all counts as such for an administrator too."""
    return os.access(folder, os.W_OK | os.X_OK) and bool(folder.stat().st_mode & 0o222)


def require_folder(target: Path) -> None:
    if not target.parent.is_dir():
        raise SettingError(
            f'There is no folder "{target.parent}" for "{target}". Create it, or give another path.'
        )


class Access:
    """Permissions that are no wider than a database's, nor than those of the file that is being replaced."""

    def __init__(self, database: str | None, target: Path, new: Path) -> None:
        """Without a `database` file, only the owner has access. A `new` file shows the umask."""
        self._group, allowed = None, _OWNER_ONLY
        if database is not None:
            source = Path(database).resolve()
            self._group, allowed = source.stat().st_gid, _readers(source, target)
        self._mode = allowed & (target if target.exists() else new).stat().st_mode & 0o666

    def apply(self, path: Path) -> None:
        mode = self._mode
        # A list inherited from the folder would let in accounts that the database does not.
        with suppress(AttributeError, OSError):
            os.removexattr(path, _ACCESS_LIST)
        if self._group is not None and self._group != path.stat().st_gid:
            try:
                os.chown(path, -1, self._group)
            except PermissionError:
                # Those in our group are mere others to the source, and those in its group are others here.
                shared = mode & (mode >> 3) & stat.S_IRWXO
                mode = mode & stat.S_IRWXU | shared << 3 | shared
        path.chmod(mode | (mode & 0o444) >> 2 | stat.S_IRWXU if path.is_dir() else mode)


def flush(path: Path) -> None:
    """Get a file or a folder's listing onto the disk, so that a power cut cannot undo it."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _place(draft: Path, target: Path) -> None:
    """A hard link fails where a rename would replace a file, but not every file system has links."""
    try:
        target.hardlink_to(draft)
    except OSError:
        require_new(target)
        draft.rename(target)


def _take_back(target: Path, ours: os.stat_result) -> None:
    with suppress(FileNotFoundError):
        if os.path.samestat(target.lstat(), ours):
            target.unlink()


def _readers(source: Path, target: Path) -> int:
    """A file's mode, less those whom a folder keeps out that does not also lie above `target`."""
    status = source.stat()
    mode = status.st_mode
    with suppress(AttributeError, OSError):  # Not every system has access control lists.
        if _ACCESS_LIST in os.listxattr(source):
            # The group's bits are then the most that any listed account has, and not the group's own.
            mode &= _OWNER_ONLY
    for folder in (each.stat() for each in set(source.parents) - set(target.parents)):
        if not folder.st_mode & stat.S_IXOTH:
            lets_group_in = folder.st_mode & stat.S_IXGRP and folder.st_gid == status.st_gid
            mode &= 0o660 if lets_group_in else _OWNER_ONLY
    return mode


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    """A private, empty folder beside the target, held by one writer at a time.

    Its name is fixed, so that the next writer clears what a killed one left.
    """
    folder = target.with_name(f".{target.name}.writing")
    folder.mkdir(mode=0o700, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        if not _claim(lock.fileno()):
            raise DatabaseError(f'Another command is writing "{target}". Try again when it has ended.')
        work = folder / "work"
        shutil.rmtree(work, ignore_errors=True)
        try:
            work.mkdir(mode=0o700)
            yield work
        finally:
            shutil.rmtree(work, ignore_errors=True)
            shutil.rmtree(folder, ignore_errors=True)


def _claim(descriptor: int) -> bool:
    if os.name != "posix":
        return True
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    # A writer that has just ended has taken this file away.
    return os.fstat(descriptor).st_nlink > 0
