"""A stored scan's main problems, in plain sentences."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from dq_plugin.catalog import objects
from dq_plugin.db.fetching import row
from dq_plugin.db.quoting import literal, shown
from dq_plugin.db.sqlfiles import query
from dq_plugin.db.wording import counted, printable
from dq_plugin.scanning.registry import Subject

_PRINTED = 12


@dataclass(frozen=True)
class Problem:
    """The flagged findings of one rule. Each example is a key, a note and a suggestion."""

    rule: str
    kind: str
    sentence: str
    findings: int
    examples: list[tuple[str | None, str, str | None]]


@dataclass(frozen=True)
class Scan:
    """What a scan found. `findings` counts the flagged ones, and `unflagged` the less likely ones.

    `standing_out` tells of the providers or branches that differ from their peers, if any do.
    """

    name: str
    key: str | None
    rows: int
    columns: int
    rules: int
    findings: int
    flagged_rows: int
    unflagged: int
    problems: list[Problem]
    standing_out: str | None

    def __str__(self) -> str:
        lines = [
            f"Scanned {counted(self.rows, 'row')} of {counted(self.columns, 'column')}, "
            f"and learned {counted(self.rules, 'rule')}."
        ]
        if self.findings:
            lines.append(
                f"Found {counted(self.findings, 'likely error')} in {counted(self.flagged_rows, 'row')}:"
            )
        else:
            lines.append("Nothing looks wrong.")
        width = len(f"{max((each.findings for each in self.problems), default=0):,}")
        for problem in self.problems[:_PRINTED]:
            lines += ["", f"  {problem.findings:{width},}  {problem.sentence}."]
            key, note, suggestion = problem.examples[0]
            is_said = suggestion is None or f'"{suggestion}"' in note or f"which is {suggestion}" in note
            advice = "" if is_said else f" Suggested: {suggestion or 'blank'}"
            lines.append(f"  {'':{width}}  {self.key or 'Row'} {key}: {note}.{advice}")
        if rest := self.problems[_PRINTED:]:
            lines += [
                "",
                f"  And {sum(x.findings for x in rest):,} more, from {counted(len(rest), 'other rule')}.",
            ]
        if self.standing_out:
            lines += ["", self.standing_out]
        if self.findings or self.unflagged:
            doubtful = f", with {counted(self.unflagged, 'less likely one')}" if self.unflagged else ""
            lines += ["", f"The findings are in {shown(f'{self.name}_findings')}{doubtful}."]
        # A cell's control characters must not reach a terminal.
        return "\n".join(map(printable, lines))


def _standing_out(con: DuckDBPyConnection, subject: Subject) -> str | None:
    if f"{subject.name}_peers".lower() not in objects.own_relations(con):
        return None
    n, column, entity, note = row(
        con,
        "SELECT count(DISTINCT entity), min(entity_column), arg_max(entity, z), arg_max(note, z) "
        f"FROM {subject.public('peers')} WHERE dq_flag",
    )
    if not n:
        return None
    others = f", as do {n - 1:,} more" * (n > 1)
    return (
        f"{column} {entity} stands out from its peers{others} (see {shown(f'{subject.name}_peers')}). {note}"
    )


def summarise(con: DuckDBPyConnection, subject: Subject) -> Scan:
    findings, rules = subject.public("findings"), subject.public("rules")
    sizes = row(
        con,
        f"SELECT rows, (SELECT count(*) FROM {subject.public('columns')}), (SELECT count(*) FROM {rules}) "
        f"FROM dq_scans WHERE name = {literal(subject.name)}",
    )
    counts = row(
        con,
        "SELECT count(*) FILTER (dq_flag), count(DISTINCT key) FILTER (dq_flag), "
        f"count(*) FILTER (NOT dq_flag) FROM {findings}",
    )
    problems = con.execute(query("scanning/problems", findings=findings, rules=rules)).fetchall()
    return Scan(
        subject.name,
        subject.key,
        *sizes,
        *counts,
        [Problem(*each) for each in problems],
        _standing_out(con, subject),
    )  # type: ignore[call-arg]
