"""A synthetic table of values that spreadsheets are known to change, and its review.

`python -m tests.reviewing.awkward` writes SAVED again. Only that needs LibreOffice.
"""

import tempfile
from pathlib import Path

import dq_plugin as dq
from tests.reviewing.sheets import reviewing, save_in_libreoffice

SAVED = Path(__file__).with_name("saved_by_libreoffice.xlsx")
TEXTS = [
    "039", "1234567890123456789", "1-2", "1e5", "TRUE", "=1+1", "+1", "-A1", "@SUM(A1)", "'=1", " a ",
    "a\r\nb\n", "a\tb\n\nc", "\0\1\x1b\x7f\x85", "_x000D_", "_x005F_x0041_", "_xA_", "<&>\"",
    "e\u0308\U0001f600", "\ufffe\uffff", "#N/A", "?", "(blank)", "", "  ", None, "\u00a0", "\u2028",
    "x" * 40_000, "\U0001f600" * 20_000, "2026-01-02", "\u2400",
]  # fmt: skip
TYPED = {
    "DOUBLE": [
        "0.30000000000000004", "1e300", "5e-324", "-0.0", "nan", "inf", "123456789012345.67",
        "1.2345678901234567e-7", "999999999999999.9", "0.00012345678901234567", "1.2345678901234567e-14",
    ],
    "FLOAT": ["0.7", "16777216", "1e-10"],
    "BIGINT": ["9007199254740993", "-999999999999999", "100000000000", "0"],
    "DECIMAL(38, 10)": ["1.5", "12345678.1234567891", "0.0000000001"],
    "DATE": ["2026-03-31", "1900-02-28", "1900-03-01", "0001-01-01", "9999-12-31", "infinity"],
    "TIMESTAMP": ["2026-03-31", "2026-03-31 23:59:59", "2026-03-31 01:02:03.000004", "9999-12-31 23:59:59"],
    "TIMESTAMPTZ": ["2026-03-31 12:00:00+02"],
    "TIME": ["12:30:00"],
    "BOOLEAN": ["true", "false"],
}  # fmt: skip
EDITS = {"text": "007", "double": 2.5, "date": "2026-12-01", "bigint": None}
"""What the reviewer types in the row with the id 1."""


def create(con):
    cells = ", ".join(
        f"({values})[i % {len(values) + 1} + 1]::{kind} AS {kind.split('(')[0].lower()}"
        for kind, values in TYPED.items()
    )
    con.execute("SET TimeZone = 'UTC'")
    con.execute(
        f"CREATE TABLE t AS SELECT i AS id, $1[i + 1] AS text, {cells} FROM range({len(TEXTS)}) r(i)", [TEXTS]
    )
    dq.scan(con, "t", key="id")
    dq.audit(con, {"checks": {"all": {"query": "FROM t WHERE length(text) < 99", "key": "text"}}})


def review(con, path):
    dq.export_failures(con, path, questions=len(TEXTS))
    with reviewing(path) as sheets:
        sheets["t questions"].fill("checked")
        sheets["t questions"].set(1, **EDITS)
        sheets["all"].fill("cleared")


if __name__ == "__main__":
    with dq.connect() as con, tempfile.TemporaryDirectory() as folder:
        create(con)
        review(con, path := Path(folder) / "review.xlsx")
        save_in_libreoffice(path)
        SAVED.write_bytes(path.read_bytes())
