"""What a snapshot may replace."""

from pathlib import Path

from duckdb import ConnectionException, DuckDBPyConnection

from dq_plugin.catalog import objects
from dq_plugin.db.connections import is_database, open_database
from dq_plugin.db.errors import DatabaseError, SettingError
from dq_plugin.db.files import require_folder
from dq_plugin.publishing.contents import manifest, relations


def check_replaceable(con: DuckDBPyConnection, target: Path, wait: float) -> None:
    """Only an earlier snapshot is ever replaced, and only if nobody has kept work of their own in it."""
    require_folder(target)
    if target.suffix == ".wal":
        raise SettingError(f'DuckDB keeps names such as "{target.name}" for its logs. Give another path.')
    if not target.exists():
        return
    for (path,) in con.execute("SELECT path FROM duckdb_databases() WHERE path IS NOT NULL").fetchall():
        if Path(path).exists() and target.samefile(path):
            raise SettingError(
                f'"{target}" is the database that is being read. Give the snapshot its own path.'
            )
    unrelated = SettingError(f'"{target}" exists and is not a snapshot, so it stays. Give another path.')
    if not is_database(target):
        raise unrelated
    with _opened(target, wait) as old:
        if (published := manifest(old)) is None:
            raise unrelated
        ours = {*published, *(each.name for each in objects.owned(old))}
        for added in {item.label for item in relations(old)} - ours:
            raise SettingError(
                f'"{added}" was added to the snapshot "{target}", and publishing would lose it. '
                "Move it to the source and delete the snapshot, or give another path."
            )


def _opened(target: Path, wait: float) -> DuckDBPyConnection:
    try:
        return open_database(target, read_only=True, wait=wait)
    except ConnectionException as error:
        raise DatabaseError(
            f'This process has "{target}" open for writing, or with other settings. Close it first.'
        ) from error
    except DatabaseError as error:
        problem = str(error).split(". Close it")[0].rstrip(".")
        raise DatabaseError(f"{problem}.\nA snapshot's readers must open it read-only.") from error
