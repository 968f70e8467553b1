"""Give the statements of `dq sql` their variables, as exactly as an audit does."""

import re
from collections.abc import Mapping
from typing import Any

import duckdb

from dq_plugin.auditing.checks import refuse_unknown
from dq_plugin.auditing.variables import own_type, read_select, with_exact_variables
from dq_plugin.db.errors import SettingError
from dq_plugin.db.statements import only_reads


def run_script(
    con: duckdb.DuckDBPyConnection, text: str, variables: Mapping[str, Any]
) -> duckdb.DuckDBPyRelation | None:
    """Run some statements, and give the last one's rows if it has any. A wrong variable stops them all."""
    values = {name.lower(): each for name, each in variables.items()}
    statements = con.extract_statements(text)
    used = sorted({name.lower() for each in statements for name in each.named_parameters})
    refuse_unknown(values, used, "No statement uses the variable")
    if missing := [name for name in used if name not in values]:
        raise SettingError(f"The SQL uses ${missing[0]}. Give it a value: --var {missing[0]}=VALUE")
    # Finding a variable's type tries statements that may fail, which would abort a transaction.
    has_begin = any(each.type == duckdb.StatementType.TRANSACTION for each in statements)
    are_typed = [
        bool(each.named_parameters) and not has_begin and only_reads(each.query) for each in statements
    ]
    for statement, is_typed in zip(statements, are_typed, strict=True):
        if statement.named_parameters and not is_typed:
            _require_casts(statement.query, values)

    def bound(statement: duckdb.Statement, is_typed: bool) -> tuple[duckdb.Statement | str, dict[str, Any]]:
        if not is_typed:
            return statement, {name: values[name.lower()] for name in statement.named_parameters}
        select = with_exact_variables(con, read_select(con, statement.query, values, "The SQL"))
        return select.text, select.values

    for each in zip(statements[:-1], are_typed, strict=False):
        con.execute(*bound(*each)).fetchall()
    last, parameters = bound(statements[-1], are_typed[-1])
    return con.sql(last, params=parameters)


def _require_casts(text: str, values: Mapping[str, Any]) -> None:
    """DuckDB gives a text the type of what it meets, so that `DELETE ... WHERE n > $x` could round 98.5."""
    content = text.encode()
    for at, _ in duckdb.tokenize(text):
        use = re.match(r"(?i)\$(\w+)\b(?!\s*::|\s+AS\b)", content[at:].decode())
        if use and (kind := own_type(values.get(use[1].lower()))):
            raise SettingError(
                f"${use[1]} could be rounded in a transaction, or in a statement that writes. "
                f"Give it a type there: ${use[1]}::{kind} or ${use[1]}::VARCHAR."
            )
