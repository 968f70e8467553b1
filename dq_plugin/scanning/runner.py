"""Run a scan: learn the rules, apply them to every row, and store it all, in one transaction."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection
from threadpoolctl import threadpool_limits

from dq_plugin.catalog.connection import ensure_enabled
from dq_plugin.db.connections import require_writable
from dq_plugin.db.defaults import with_default_settings
from dq_plugin.db.fetching import arrow_view, temporary, value
from dq_plugin.db.files import require_new
from dq_plugin.db.quoting import identifier, literal
from dq_plugin.db.sqlfiles import query
from dq_plugin.db.transactions import transaction
from dq_plugin.scanning import answers, checks_file, exemptions, lessons, peers, store
from dq_plugin.scanning.kinds import KINDS
from dq_plugin.scanning.questions import choose_questions
from dq_plugin.scanning.registry import Subject, register
from dq_plugin.scanning.rules import Rule, name_rules
from dq_plugin.scanning.subject import choose_subject, scanned_rows
from dq_plugin.scanning.summary import Scan, summarise
from dq_plugin.scanning.table import KEY, Table, read_table
from dq_plugin.scanning.taught import new_rules


@with_default_settings
def scan(
    con: DuckDBPyConnection,
    table: str,
    *,
    key: str | None = None,
    name: str | None = None,
    exclude: Sequence[str] = (),
    where: str | None = None,
    checks: str | os.PathLike[str] | None = None,
    progress: Callable[[str], None] = lambda step: None,
) -> Scan:
    """Learn a table's rules from its own data, and store the cells that break them in `NAME_findings`.

    The table is not changed. Scanning it again replaces the results, and keeps what reviewers have answered.

    Args:
        table: A table or view.
        key: The column that identifies a row in the findings. The default is the one that an earlier scan of
            this name used, or an identifier that is unique. Without one, the rows are numbered from 1.
        name: What the results' names start with. The default is the table's name.
        exclude: Columns to leave out. Those whose names start with `dq_` always are.
        where: An SQL condition that picks the rows.
        checks: A new file for the rules, as checks that `audit` runs.
        progress: Is called with each step's description.
    """
    require_writable(ensure_enabled(con))
    if checks is not None:
        require_new(Path(checks).expanduser())
    with transaction(con):
        progress("Profiling the columns")
        subject, profiles = choose_subject(con, table, name, key, exclude, where)
        store.clear(con, subject)
        with scanned_rows(con, subject):
            sample = read_table(con, subject.source, subject.key, profiles)
            answers.follow(con, subject)
            taught = answers.stored(con, subject)
            sample.reviewed = answers.as_rows(taught)
            progress("Learning the rules")
            # The matrices are small, and threads that wait for each other would cost more than they save.
            with threadpool_limits(1):
                rules = [rule for learn in KINDS for rule in learn(sample)]
            rules += new_rules(sample, taught)
            name_rules(rules)
            lessons.reweigh(rules, taught)
            checked = _apply(sample, subject, rules, progress)
            progress("Storing the findings")
            store.results(con, subject, sample, checked, choose_questions(sample, subject, taught))
            if compared := peers.comparison(sample, subject):
                progress("Comparing peers")
                store.peers(con, subject, compared)
        register(con, subject, sample.rows)
        if checks is not None:
            checks_file.write(con, subject, Path(checks), {rule.name for rule in rules if rule.may_be_chance})
        return summarise(con, subject)


def _apply(
    table: Table, subject: Subject, rules: Sequence[Rule], progress: Callable[[str], None]
) -> list[tuple[Rule, int]]:
    """Store the findings. Gives the rules that hold in the whole table, with the rows that break each."""
    _store_lookups(table, subject, rules)
    kept = []
    with temporary(table.con, "_dq_violations", query("scanning/violations")):
        for done, rule in enumerate(rules, 1):
            progress(f"Checking rule {done} of {len(rules)}")
            kept += _check(table, subject, rule)
        store.findings(table.con, subject, answers.applied(subject, table, "_dq_blame('_dq_violations')"))
    return kept


def _check(table: Table, subject: Subject, rule: Rule) -> list[tuple[Rule, int]]:
    con, own = table.con, f"FROM _dq_violations WHERE _dq_rule = {literal(rule.name)}"
    n = value(con, f"INSERT INTO _dq_violations {rule.violations(subject.name)}")
    if rule.has_kinds and not rule.only and n >= exemptions.LEAST_ROWS:
        keys = con.execute(f"SELECT {KEY} {own} AND {table.is_sampled}").fetchall()
        if parts := exemptions.split(table, rule, {key for (key,) in keys}):
            con.execute(f"DELETE {own}")
            return [each for part in parts for each in _check(table, subject, part)]
    if n > max(rule.most_share * table.rows, 2):
        con.execute(f"DELETE {own}")
        return []
    return [(rule, n)]


def _store_lookups(table: Table, subject: Subject, rules: Sequence[Rule]) -> None:
    con, target = table.con, identifier(subject.private("expected"))
    lookups = {rule.name: rule.lookup.entries for rule in rules if rule.lookup}
    store.lookups(con, subject, list(lookups))
    mended = [(each.name, *pair) for each in table.columns for pair in each.mended.items()]
    listed = [
        (name, given, *entry)
        for name, entries in lookups.items()
        if not isinstance(entries, list)
        for given, entry in entries.items()
    ]
    with arrow_view(
        con, "_dq_listed", _arrow(listed, rule="string", given="string", expected="string", sure="double")
    ):
        con.execute(f"INSERT INTO {target} FROM _dq_listed")
    with arrow_view(con, "_dq_mended", _arrow(mended, name="string", text="string", mended="string")):
        for name, entries in lookups.items():
            for select in entries if isinstance(entries, list) else ():
                con.execute(f"INSERT INTO {target} SELECT {literal(name)}, * FROM ({select})")


def _arrow(rows: Sequence[Sequence[object]], **types: str) -> pa.Table:
    return pa.table({name: pa.array([row[i] for row in rows], types[name]) for i, name in enumerate(types)})
