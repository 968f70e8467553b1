"""Why rows stay out of the table. No reason holds a value from a row."""

import re
from collections import Counter
from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from dq_plugin.db.fetching import value
from dq_plugin.db.quoting import literal
from dq_plugin.db.wording import counted

ROWS = "_dq_batch_rows"
"""The temporary table of the batch's rows, in the table's types. It loses those that are found at fault."""
NUMBER = "_dq_number"
FAULTS = "_dq_batch_faults"


class Faults:
    """The temporary table `FAULTS`, with a row for each row of the batch and reason.

    Attributes:
        misfits: For each column with cells that do not fit, a type that might hold them.
    """

    def __init__(self, con: DuckDBPyConnection) -> None:
        self._con = con
        self._counts = Counter[str]()
        self.columns: set[str] = set()
        self.misfits: dict[str, str | None] = {}
        con.execute(f"CREATE TEMP TABLE {FAULTS} (number BIGINT, reason VARCHAR)")

    def add(self, reason: str, rows: str, columns: Sequence[str] = ()) -> int:
        """Give a reason to the rows of a query that has the column `NUMBER`, and count them."""
        found = int(
            value(self._con, f"INSERT INTO {FAULTS} SELECT {NUMBER}, {literal(reason)} FROM ({rows})")
        )
        if found:
            self._counts[reason] += found
            self.columns.update(columns)
        return found

    def remove_rows(self) -> None:
        if self._counts:
            self._con.execute(f"DELETE FROM {ROWS} WHERE {NUMBER} IN (SELECT number FROM {FAULTS})")

    def summary(self) -> list[str]:
        return [f"{counted(n, 'row')}: {reason}" for reason, n in self._counts.most_common()]


def is_of_rows(reason: str) -> bool:
    """Whether a batch's reason is from `Faults.summary`, and so is not why the whole batch was held."""
    return bool(re.match(r"[\d,]+ rows?: ", reason))
