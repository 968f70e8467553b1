"""Write a scan's rules as a checks file that tolerates today's failures, and new rows that fail as often."""

import json
import re
from collections.abc import Collection
from pathlib import Path

from duckdb import DuckDBPyConnection

from dq_plugin.db.files import new_file
from dq_plugin.db.wording import counted
from dq_plugin.scanning.registry import Subject
from dq_plugin.scanning.rules import FLAGGED

_HEADER = """\
# The rules that dq scan learned from {source}. Run them with: dq audit DB FILE
# max_failures is the number of rows that broke a rule then. Lower it as they are corrected.
# out_of lets new rows break it at about that rate, also in dq ingest. Delete it to keep all such rows out.
# Edit or delete any check. One that calls {name}_expected needs the database that holds the scan.
"""


def write(con: DuckDBPyConnection, subject: Subject, path: Path, by_chance: Collection[str]) -> None:
    """`by_chance` names the rules that honest rows may break once the table has grown."""
    parts = [_HEADER.format(source=_line(subject.source), name=_line(subject.name))]
    source = f"FROM {subject.source} WHERE {subject.where}" if subject.where else subject.source
    for name, description, checked, violations, confidence, query in con.execute(
        f"SELECT rule, description, checked, violations, confidence, query FROM {subject.public('rules')}"
    ).fetchall():
        state = f"{violations:,} of {counted(checked, 'row')} broke it" if violations else "No row broke it"
        lines = [
            f"# {_line(description)}. {state}.",
            f"[checks.{name if name.isascii() else _string(name)}]",
            f"description = {_string(description)}",
            f"query = {_string(query)}",
        ]
        lines += [f"key = {_string(subject.key)}"] if subject.key else []
        if violations:
            lines += [f"max_failures = {violations}", f"out_of = {checked}", f"source = {_string(source)}"]
        if confidence is not None and confidence < FLAGGED:
            lines.append('severity = "warn"  # These rows may be honest.')
        elif name in by_chance:
            lines.append('severity = "warn"  # It may hold only by chance. Delete this line if it must hold.')
        parts.append("\n".join(lines) + "\n")
    with new_file(con, path) as new:
        new.write_text("\n".join(parts), encoding="utf-8")


def _line(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)


def _string(text: str) -> str:
    """A TOML string, without escapes if that is possible."""
    if re.fullmatch(r'"[\w ."]+"', text):
        return f"'{text}'"
    if re.search(r'["\\]', text) and "'''" not in text and text.replace("\n", "").isprintable():
        return f"'''\n{text}'''"
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007F")
