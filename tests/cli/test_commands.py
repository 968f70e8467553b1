import json
import re
import shutil
import subprocess
import sys
import tomllib

import duckdb
import onnx
import pytest
from typer.testing import CliRunner

import dq_plugin as dq
from dq_plugin.cli.commands import JOBS, app
from tests.support import ROOT, run_dq

TRAIN = ["--method", "scorecard", "--table", "loans", "--target", "defaulted"]
HEAVY = ("numpy", "pandas", "pyarrow", "sklearn", "onnx", "onnxruntime", "numba", "rich")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "bank.duckdb"
    assert run_dq("load", path, "loans", ROOT / "fixtures" / "loans.csv").returncode == 0
    done = run_dq(
        "train",
        path,
        "loan_pd",
        *TRAIN,
        "--features",
        "grade, age",
        "--features",
        "income",
        "--set",
        "pdo=40",
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "grade, age, income" in done.stdout
    return path


@pytest.fixture
def bank(trained, db):
    return shutil.copy(trained, db)


def rows(*arguments):
    return json.loads(run_dq(*arguments, "--format", "json").stdout)


def imported(code):
    code += f"\nimport sys; print([name for name in {HEAVY} if name in sys.modules])"
    return subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1]


def test_help_imports_nothing_heavy():
    assert imported("from dq_plugin.cli.commands import app; app(['--help'], standalone_mode=False)") == "[]"


@pytest.mark.parametrize("width", [40, 80, 200])
def test_help_lists_each_command_under_a_job_with_its_whole_summary(width):
    printed = CliRunner().invoke(app, ["--help"], terminal_width=width).stdout
    sections = re.sub(r"-\n +", "-", printed).split("\n\n")
    listed = {title: " ".join(text.split()) for title, _, text in (x.partition(":\n") for x in sections)}
    assert "scan Find the wrong cells in a file or a table." in listed["Clean a file or a table"]
    for job, commands in JOBS.items():
        assert listed[job] == " ".join(f"{x.__name__} {x.__doc__.splitlines()[0]}" for x in commands)
        assert all(x.__doc__.splitlines()[0].endswith(".") for x in commands)


def test_the_version_is_the_projects():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    done = CliRunner().invoke(app, ["--version"])
    assert done.stdout == f"dq-plugin {project['version']}, with DuckDB {duckdb.__version__}\n"
    assert done.exit_code == 0


def test_scoring_with_a_scorecard_imports_nothing_heavy(bank):
    assert (
        imported(f"import dq_plugin as dq; dq.connect('{bank}').execute('FROM loan_pd_scored').fetchone()")
        == "[]"
    )


def test_versions_are_listed_activated_and_exported(bank, tmp_path):
    with dq.connect(bank) as con:
        dq.train(con, "loan_pd", dq.Scorecard(), "loans", target="defaulted", features=["grade"])
    assert run_dq("activate", bank, "loan_pd", 1).returncode == 0
    assert [(row["version"], row["active"]) for row in rows("models", bank)] == [(1, True), (2, False)]
    assert rows("sql", bank, "SELECT settings.pdo::INT AS pdo FROM dq_models WHERE active") == [{"pdo": 40}]
    run_dq("export", bank, "loan_pd", tmp_path / "m.onnx", "--version", 2)
    assert [each.name for each in onnx.load(tmp_path / "m.onnx").graph.input] == ["grade"]


def test_sql_prints_tables_and_csv_and_writes(bank):
    query = "SELECT '=1+1' AS text, -2 AS number, NULL AS nothing"
    assert run_dq("sql", bank, query, "--format", "csv").stdout == "text,number,nothing\n'=1+1,-2,\n"
    assert run_dq("sql", bank, "-", "--format", "csv", "--raw", input=query).stdout.endswith("\n=1+1,-2,\n")
    assert "dq_points" in run_dq("sql", bank, "FROM loan_pd_scored").stdout
    assert rows("sql", bank, "DELETE FROM loans WHERE loan_id > 100002; SELECT count(*) AS n FROM loans") == [
        {"n": 2}
    ]


def test_sql_writes_from_within_a_select(bank):
    gone = "WITH gone AS (DELETE FROM loans WHERE loan_id = 100001 RETURNING loan_id) FROM gone"
    assert rows("sql", bank, gone) == [{"loan_id": 100001}]


def test_a_query_shares_the_file_with_other_readers(bank):
    with dq.connect(bank, read_only=True):
        assert rows("sql", bank, "SELECT 1 AS x") == [{"x": 1}]


def test_uninstall_asks_first(bank):
    assert (
        run_dq("uninstall", bank, input="n\n").returncode
        == run_dq("uninstall", bank, input="").returncode
        == 2
    )
    assert len(rows("models", bank)) == 1
    assert run_dq("uninstall", bank, input="y\n").returncode == 0
    assert rows("models", bank) == []
    assert rows("sql", bank, "SELECT count(*) AS n FROM loans") == [{"n": 6000}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["models", "typo.duckdb"], 'no database "typo.duckdb"'),
        (["sql", "DB", "SELECT nosuch FROM loans"], "nosuch"),
        (["sql", "DB", "SELEC 1"], "SELEC"),
        (["export", "DB", "loan_pd", "no/folder/m.onnx"], "no/folder/m.onnx"),
        (["train", "DB", "m", *TRAIN, "--set", "pdoo=1"], 'no setting "pdoo"'),
        (["train", "DB", "m", "--method", "magic", "--table", "loans"], "Choose from scorecard"),
    ],
)
def test_an_error_is_a_line_or_two_and_exit_2(bank, tmp_path, arguments, message):
    done = run_dq(*(bank if each == "DB" else each for each in arguments), cwd=tmp_path)
    assert (done.returncode, done.stderr[:7]) == (2, "Error: ")
    assert message in done.stderr and len(done.stderr.splitlines()) <= 2
    assert list(tmp_path.iterdir()) == [bank]
