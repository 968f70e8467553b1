"""`dq scan`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, echo

import dq_plugin as dq
from dq_plugin.cli.common import column_list, command_line, existing, opened
from dq_plugin.cli.progress import step
from dq_plugin.cli.reading import given, with_reading_options
from dq_plugin.cli.sharing import Rows
from dq_plugin.db.errors import SettingError
from dq_plugin.db.quoting import shown
from dq_plugin.db.wording import listed, printable

if TYPE_CHECKING:
    from dq_plugin.scanning import Scan


@with_reading_options(but="source_table")
def scan(
    file: Annotated[
        str,
        Argument(
            metavar="FILE", help="A CSV, .xlsx, Parquet or JSON file, a DuckDB file, or a database's URL."
        ),
    ],
    table: Annotated[
        str | None, Argument(metavar="TABLE", help="The table or view, if FILE is a database.")
    ] = None,
    key: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that identifies a row. Default: a unique one.")
    ] = None,
    name: Annotated[
        str | None,
        Option(metavar="PREFIX", help="The prefix of the result tables. Default: the table's name."),
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Columns to leave out, such as a,b.")
    ] = None,
    where: Annotated[
        str | None, Option(metavar="SQL", help="Scan only the rows that meet this condition.")
    ] = None,
    checks: Annotated[
        Path | None, Option(metavar="FILE", help="Write the rules to this new file, as checks for dq audit.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write the HTML report to this new file.")
    ] = None,
    rows: Rows = 0,
    **reading: Any,
) -> None:
    """Find the wrong cells in a file or a table.

    `dq scan claims.csv` loads the file into a new database beside it, claims.duckdb, learns the table's rules
    from its own data, prints the main problems, and writes the report claims.html. If a name is taken, it
    uses claims-2. If the file's folder is read-only, it uses the current one. `dq scan URL TABLE` does
    the same with a copy of another database's table, in the current folder.

    `dq scan DB TABLE` scans a table or view, and writes a report only with --report. A scan never
    replaces a file. The exit code is 0 even if errors are found.
    """
    from dq_plugin.db.urls import is_url

    settings = {"key": key, "name": name, "exclude": column_list(exclude), "where": where, "checks": checks}
    reading = given(reading)
    if table is None or is_url(file):
        if is_url(file):
            reading["source_table"] = table
        else:
            _refuse_database(Path(file))
        made = dq.scan_file(file, **settings, report=report, rows=rows, progress=step, **reading)  # type: ignore[arg-type]
        found, db, report = made.scan, made.database, made.report
        places = [f'The rows are in the table "{made.loaded.table}" of the new database {db}.']
        places += ["It has a number, as the usual name was taken."] * made.is_renamed
        if made.loaded.notes:
            echo("\n".join(map(printable, made.loaded.notes)) + "\n")
    elif reading:
        option = next(iter(reading)).replace("_", "-")
        raise SettingError(f"--{option} says how to read a file or a URL, and this is a table. Leave it out.")
    else:
        found, db, places = _scan_table(Path(file), table, settings, report, rows), Path(file), []
    if report:
        places.append(f"The report is {report}{', and it contains records' if rows else ''}.")
    if checks:
        places.append(f"The rules are checks in {checks}.")
    echo("\n".join([str(found), *map(printable, places), "", "Next:"]))
    for each in _next_steps(found, db, report, checks):
        echo(f"  {each}")


def _scan_table(db: Path, table: str, settings: dict[str, Any], report: Path | None, rows: int) -> Scan:
    from dq_plugin.db.connections import is_database
    from dq_plugin.db.files import require_new
    from dq_plugin.reporting.page import check_rows

    if not is_database(existing(db)):
        raise SettingError(f'"{db}" is not a DuckDB database. To scan a file, give its path and no table.')
    if rows and not report:
        raise SettingError("--rows is for the report. Add --report FILE.")
    check_rows(rows)
    require_new(*(each.expanduser() for each in (report, settings["checks"]) if each))
    with opened(db) as con:
        found = dq.scan(con, table, **settings, progress=step)
        if report:
            step("Writing the report")
            dq.report(con, report, rows=rows)
    return found


def _refuse_database(file: Path) -> None:
    from dq_plugin.catalog.objects import users_relations
    from dq_plugin.db.connections import is_database

    if not is_database(file):
        return
    with opened(file, read_only=True) as con:
        tables = users_relations(con)
    if not tables:
        raise SettingError(f'The database "{file}" has no tables. Load one with dq load, or scan a file.')
    raise SettingError(
        printable(f'The database "{file}" has {listed(tables, 30)}. Say which to scan:')
        + f"\n  {printable(command_line('scan', file, tables[0]))}"
    )


def _next_steps(found: Scan, db: Path, report: Path | None, checks: Path | None) -> list[str]:
    from dq_plugin.loading.destinations import free_stem, stem

    if found.findings:
        query = f"SELECT key, note, suggestion FROM {shown(f'{found.name}_findings')} WHERE dq_flag"
    else:
        query = f"SELECT description FROM {shown(f'{found.name}_rules')}"
    steps = [command_line("sql", db, query)]
    if found.findings:
        steps.append(command_line("failures", db, Path(f"{free_stem(Path(), 'review', ['.xlsx'])}.xlsx")))
    if checks:
        steps.append(command_line("audit", db, checks))
    elif not report:
        steps.append(command_line("report", db, Path(f"{free_stem(Path(), stem(db), ['.html'])}.html")))
    return steps
