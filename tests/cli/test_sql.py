"""`dq sql` with variables, a file and a wait."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from dq_plugin.auditing.scripts import run_script
from dq_plugin.cli.commands import app
from dq_plugin.cli.printing import print_result
from dq_plugin.db.errors import SettingError

TABLE = "CREATE TABLE t AS SELECT 99 AS n, '250.10' AS code, DATE '2026-03-01' AS day"


def sql(*arguments):
    return CliRunner().invoke(app, ["sql", *map(str, arguments)])


@pytest.mark.parametrize(
    ("text", "given", "rows"),
    [
        ("SELECT n FROM t WHERE n > $X", "98.5", [(99,)]),
        ("SELECT n FROM t WHERE code = $x; -- last", "250.1", []),
        ("SELECT n FROM t WHERE day >= $x", "2026-03-01 10:00", []),
        ("UPDATE t SET code = $X; SELECT code, '$y' FROM t", "'; DROP TABLE t", [("'; DROP TABLE t", "$y")]),
        ("DELETE FROM t WHERE n > $x::DOUBLE /* $x */; SELECT n FROM t", "98.5", []),
        ("BEGIN; UPDATE t SET n = $x; COMMIT; PIVOT t ON code USING sum(n) GROUP BY n", "7", [(7, 7)]),
        ("CREATE SEQUENCE s; SELECT nextval('s'); SELECT nextval('s') + $x", "1", [(3,)]),
    ],
)
def test_a_variable_is_neither_pasted_nor_rounded(con, text, given, rows):
    assert run_script(con.execute(TABLE), text, {"x": given}).fetchall() == rows


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("UPDATE t SET n = $x", r"\$x::DECIMAL\(3, 1\)"),
        ("BEGIN; FROM t WHERE n > $x", "could be rounded"),
        ("SELECT $xx", 'Did you mean "xx"'),
        ("SELECT $x, $y", "--var y=VALUE"),
    ],
)
def test_a_wrong_variable_stops_the_script_before_its_first_statement(con, text, complaint):
    with pytest.raises(SettingError, match=complaint):
        run_script(con.execute(TABLE), f"DELETE FROM t; {text}", {"x": "98.5"})
    assert con.execute("SELECT n FROM t").fetchall() == [(99,)]


def test_a_file_runs_in_every_format_and_waits_for_a_lock(db, tmp_path):
    (script := tmp_path / "a.sql").write_text(f"\ufeff{TABLE};\nSELECT n FROM t WHERE n > $x;\n", "utf-8")
    assert json.loads(sql(db, "--file", script, "--var", "x=98.5", "--format", "json").stdout) == [{"n": 99}]
    assert sql(db, "SELECT $x AS x", "--var", "x==1", "--format", "csv").stdout == "x\n'=1\n"
    assert "99" in sql(db, "FROM t WHERE n = $x", "--var", "x=99").stdout
    for wrong in ([], ["FROM t", "--file", script]):
        assert "either" in str(sql(db, *wrong).exception)

    hold = f"import duckdb; con = duckdb.connect({str(db)!r}); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        refusal = sql(db, "FROM t", "--wait", 0.2).exception
        holder.communicate(b"\n")
    assert "after a wait of 0.2 s" in str(refusal)


@pytest.mark.parametrize(
    ("text", "is_printed"),
    [
        ("CREATE VIEW v AS SELECT 1", False),
        ("CREATE TABLE t AS SELECT 1", True),
        ("SELECT 1 WHERE false", True),
    ],
)
def test_a_statement_without_a_result_prints_no_table(con, capsys, text, is_printed):
    print_result(con, text)
    assert bool(capsys.readouterr().out) == is_printed
