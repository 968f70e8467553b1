"""`dq scan`: what it makes, where, and what it leaves alone."""

import gzip
import os
import shlex
import stat
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from typer.testing import CliRunner

import dq_plugin as dq
from dq_plugin.cli.commands import app
from dq_plugin.db.errors import SettingError
from dq_plugin.db.files import new_files
from dq_plugin.loading.destinations import table_name
from tests.support import duckdb14

CLAIMS = "claim_id,amount\n" + "".join(
    f"C{i:04},{'12O.50' if i == 7 else f'{100 + i * 37 % 90}.50'}\n" for i in range(200)
)


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("claims.csv").write_text(CLAIMS)
    return Path("claims.csv")


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def files(folder="."):
    return sorted(each.name for each in Path(folder).iterdir())


def paste_next_steps(printed):
    steps = [shlex.split(line) for line in printed.split("Next:\n")[1].splitlines()]
    done = [run(*words[1:]) for words in steps]
    assert [each.exit_code for each in done] == [0, 0, 0]
    return done[0].stdout


def test_scan_is_the_first_command():
    assert run("--help").stdout.split("Clean a file or a table:")[1].split()[0] == "scan"


def test_a_file_is_loaded_scanned_and_reported_and_replaces_nothing(file):
    (folder := Path("it's $here")).mkdir()
    (source := folder / "Claims 2024.CSV.gz").write_bytes(gzip.compress(CLAIMS.encode("utf-16")))
    source.chmod(0o440)
    (folder / "Claims 2024.html").write_text("mine")
    done = run("scan", source, "--encoding", "utf-16", "--checks", "my checks.toml")
    assert done.exit_code == 0 and "12O.50" in done.stdout and "was taken" in done.stdout
    made = ["Claims 2024-2.duckdb", "Claims 2024-2.html"]
    assert files(folder) == [*made, source.name, "Claims 2024.html"]
    assert (folder / "Claims 2024.html").read_text() == "mine"
    for each in (folder / made[0], folder / made[1], Path("my checks.toml")):
        assert stat.S_IMODE(each.stat().st_mode) == 0o600 | 0o040 & file.stat().st_mode
    assert duckdb14(folder / made[0], "SELECT key FROM claims_2024_findings WHERE dq_flag") == [[["C0007"]]]
    assert "C0007" in paste_next_steps(done.stdout)


def test_a_table_is_scanned_in_place_and_a_database_lists_its_tables(file):
    run("load", "./-my.duckdb", "my claims", file, "--text", "amount")
    done = run("scan", "./-my.duckdb", "my claims", "--key", "claim_id")
    assert files() == ["-my.duckdb", "claims.csv"]
    assert "C0007" in paste_next_steps(done.stdout)
    with pytest.raises(
        SettingError, match=r"has my claims\. Say which.*\n  dq scan \./-my.duckdb 'my claims'"
    ):
        run("scan", "./-my.duckdb")
    run("scan", "./-my.duckdb", "my claims", "--report", "r.html", "--rows", 3)
    assert stat.S_IMODE(Path("r.html").stat().st_mode) == 0o600


def test_a_database_that_duckdb_made_by_itself_is_scanned(file):
    with duckdb.connect("plain.duckdb") as con:
        con.read_csv(str(file)).create("claims")
    assert "Scanned" in run("scan", "plain.duckdb", "claims").stdout
    with pytest.raises(SettingError, match="has claims"):
        run("scan", "plain.duckdb")


def test_a_read_only_folder_gives_way_to_the_current_one(file):
    (folder := Path("in")).mkdir()
    file = file.rename(folder / file)
    folder.chmod(0o500)
    made = dq.scan_file(file)
    assert (files(), files(folder)) == (["claims.duckdb", "claims.html", "in"], ["claims.csv"])
    assert stat.S_IMODE(made.database.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("claims.csv --report claims.csv", "exists already"),
        ("claims.csv --checks claims.csv", "exists already"),
        ("claims.csv --checks a --report ./a", "two files"),
        ("claims.csv --report no/r.html", "no folder"),
        ("claims.csv --rows 1000000", "--rows"),
        ("claims.csv --key clam_id", "claim_id"),
        ("claims.csv claims", "not a DuckDB database"),
        ("typo.csv", "does not exist"),
        ("empty.duckdb", "has no tables"),
        ("empty.duckdb t --report claims.csv", "exists already"),
        ("empty.duckdb t --rows 5", "Add --report"),
        ("empty.duckdb t --date-format %d", "--date-format says how"),
    ],
)
def test_a_refusal_leaves_nothing(arguments, message):
    if "empty" in arguments:
        dq.connect("empty.duckdb").close()
    before = files()
    with pytest.raises(dq.DqError, match=message):
        run("scan", *arguments.split())
    assert files() == before


def test_an_interruption_leaves_nothing(file):
    def interrupt(step):
        if "report" in step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dq.scan_file(file, checks="c.toml", progress=interrupt)
    assert files() == ["claims.csv"]


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_that_appears_meanwhile_stays_and_ours_go(file, monkeypatch, has_links):
    if not has_links:
        monkeypatch.setattr(Path, "hardlink_to", lambda *_: os.close(-1))
    with pytest.raises(SettingError, match="exists"), new_files(file, [Path("a"), Path("b")]) as drafts:
        for each in (*drafts, Path("b")):
            each.write_text(str(each))
    assert (files(), Path("b").read_text()) == (["b", "claims.csv"], "b")


def test_a_table_is_named_so_that_it_needs_no_quotes(con):
    for name, expected in {
        "Claims (final) v1.2.xlsx": "claims_final_v1_2",
        "2024-01.csv.zip": "data_2024_01",
        "order.json": "data_order",
        "left.csv": "data_left",
        "_dq_runs.csv": "data_dq_runs",
        "Счета.csv": "счета",
        "claims.2024": "claims_2024",
        "$%\x1b.csv": "data",
        "x" * 250: "x" * 60,
    }.items():
        assert table_name(con, Path(name)) == expected
        con.execute(f"CREATE TABLE {expected} AS SELECT 1; FROM {expected}")


def test_scans_and_reports_load_no_library_for_models():
    code = "import sys, dq_plugin as dq; dq.scan_file, dq.report, dq.import_verdicts; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "dq_plugin.reporting" in loaded and not {"sklearn", "scipy", "onnx", "numba"} & set(loaded)
