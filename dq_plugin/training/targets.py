"""Check a target, and say what it holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from dq_plugin.db.errors import DataError
from dq_plugin.db.fetching import column_types, row, value
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.graph.signature import feed_of

_SHOWN = 6
_PLAINLY_BAD = "(?i) *(bad|default(ed|er)?|(charged?|written|write).?off|fraud(ulent)?) *"


@dataclass(frozen=True)
class Target:
    """`text` is the target as the user wrote it, and `rows` a FROM clause for the training rows."""

    con: DuckDBPyConnection
    text: str
    sql: str
    rows: str

    def label(self) -> tuple[str, dict[str, Any]]:
        """The SQL for a target of any values, as text, and its figures."""
        sql = f"nullif({self.sql}, 'nan')" if self._type() in ("FLOAT", "DOUBLE") else self.sql
        self._values(sql)
        return f"{sql}::VARCHAR", {"target": self.text}

    def outcome(self, columns: Sequence[str]) -> tuple[str, dict[str, Any]]:
        """The SQL for a target that is true for bad, and its figures. It is computed from `columns`."""
        is_number = feed_of(self._type()) == "number"
        sql = f"nullif({self.sql}::DOUBLE, 'nan')" if is_number else self.sql
        values = self._values(sql)
        if not (is_number and set(values) <= {0, 1}):
            shown = [_shown(each) for each in values]
            name = self.text if self.text.isidentifier() else self.sql.replace("\n", "")
            raise DataError(
                f'target "{self.text}" holds {_listed(shown)}, not true/false or 0/1.\n'
                f'Say which is the bad outcome: --target "{name} = {_shown(self._likely_bad(sql))}"'
            )
        if len(values) == 1:
            raise DataError(
                f'target "{self.text}" is {"true" if values[0] else "false"} in every training row. '
                "Both good and bad rows are needed: check --target and --where."
            )
        bad = f"({sql} = 1)"
        goods, bads = row(self.con, f"SELECT count_if(NOT {bad}), count_if({bad}) FROM {self.rows}")
        figures = {"target": self.text, "goods": goods, "bads": bads}
        if len(columns) == 1:
            # A status of 'late' silently counts as good under "status = 'bad'", so list what did.
            good_values = self._values(identifier(columns[0]), f"NOT {bad}", required=False)
            figures["good_values"] = f"{columns[0]} {_listed([_shown(each) for each in good_values])}"
        return bad, figures

    def _likely_bad(self, sql: str) -> Any:
        """The commonest value whose name says that it is bad, or else the rarest value."""
        counted = f"SELECT {sql} AS x, count(*) AS n FROM {self.rows} AND {sql} IS NOT NULL GROUP BY 1"
        order = f"if(regexp_full_match(x::VARCHAR, '{_PLAINLY_BAD}'), -n, n), x DESC"
        return value(self.con, f"SELECT x FROM ({counted}) ORDER BY {order} LIMIT 1")

    def _type(self) -> str:
        return column_types(self.con, f"(SELECT {self.sql} AS target FROM {self.rows})")["target"]

    def _values(self, sql: str, condition: str = "true", *, required: bool = True) -> list[Any]:
        known = f"SELECT DISTINCT {sql} FROM {self.rows} AND {condition} AND {sql} IS NOT NULL"
        found = self.con.execute(f"{known} ORDER BY 1 LIMIT {_SHOWN + 1}").fetchall()
        if required and not found:
            raise DataError(
                f'target "{self.text}" is NULL in every training row. Check --target and --where.'
            )
        return [each for (each,) in found]


def _shown(outcome: Any) -> str:
    if isinstance(outcome, float):
        return f"{outcome:g}"
    return literal(outcome) if isinstance(outcome, str | bool) else str(outcome)


def _listed(values: Sequence[str]) -> str:
    if len(values) > _SHOWN:
        return ", ".join(values[:_SHOWN]) + " and more"
    return " and ".join(filter(None, [", ".join(values[:-1]), *values[-1:]])) or "NULL"
