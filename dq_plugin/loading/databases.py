"""Load into a database file so that a load which fails, or is killed, leaves nothing behind."""

import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from dq_plugin import catalog
from dq_plugin.db.connections import open_database, refuse_url
from dq_plugin.db.files import new_file, require_folder
from dq_plugin.db.transactions import transaction

T = TypeVar("T")

_DRAFT = {
    "fsync_mode": "NONE",  # Only its copy has to reach the disk.
    "write_buffer_row_group_count": 1,  # Rows that are held back leave more to do at the end.
}


def write_database(
    db: Path, work: Callable[[duckdb.DuckDBPyConnection], T], config: dict[str, Any], wait: float
) -> T:
    """Install the plugin and do the work, both or neither. A new database appears only when it is whole."""

    def commit(con: duckdb.DuckDBPyConnection) -> T:
        with con, transaction(con):
            catalog.install(con)
            return work(con)

    def fill(con: duckdb.DuckDBPyConnection) -> T:
        # Nobody sees a draft, so it needs no transaction. An installation takes as long as a small load.
        with con, con.cursor() as cursor, ThreadPoolExecutor(1) as thread:
            installed = thread.submit(catalog.install, cursor)
            result = work(con)
            installed.result()
            return result

    refuse_url(db)
    db = db.expanduser()
    if not (db.exists() or str(db).startswith(":")):
        require_folder(db)
        draft = db.with_name(f".{db.name}.{os.getpid()}")
        try:
            con = open_database(draft, config=config | _DRAFT, alone=True)
            with draft.open("rb") as content:
                # With no name, the draft goes with the process. Windows cannot remove an open file.
                with suppress(PermissionError):
                    draft.unlink()
                result = fill(con)
                with suppress(FileExistsError):
                    with new_file(con, db, private=True) as new:
                        with new.open("wb") as out:
                            shutil.copyfileobj(content, out)
                        if db.exists():
                            # Another command has made it meanwhile, so the work is done again in that file.
                            raise FileExistsError
                    db.chmod(os.fstat(content.fileno()).st_mode)
                    return result
        finally:
            draft.unlink(missing_ok=True)
    return commit(open_database(db, config=config, wait=wait))
