"""Whole jobs: the manual's, one that reads a database, and ones that are killed or run at once."""

import re
import shlex
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import duckdb
import pytest
from typer.testing import CliRunner

import dq_plugin as dq
from dq_plugin.auditing.alerts_delivery import Destination
from dq_plugin.cli.commands import app
from tests.killing import killed_runs
from tests.support import ROOT, duckdb14, load_fixture, run_dq

CODES = "CASE WHEN service_id % 40 = 0 THEN 'V' || service_code ELSE service_code END"
# A night's columns, the end of its file, and then its status, its quarantined rows and a part of a reason.
NIGHTS = {
    "first": ("*", "", "loaded", 0, ""),
    "codes like numbers": ("* REPLACE (ltrim(service_code, 'V') AS service_code)", "", "loaded", 0, ""),
    "ragged row": ("*", "9,2026-01-01,west\n", "loaded", 1, "too few or too many fields"),
    "impossible date": ("*", "8,2026-02-30,west,radiology,323,25,1,2,1\n", "loaded", 1, "does not fit DATE"),
    "decimals in a count": (
        "*",
        "7,2026-02-03,west,radiology,323,25,1.4,2,1\n",
        "loaded",
        1,
        "not fit BIGINT",
    ),
    "re-sent": ("*", "", "repeated", 0, "as batch 1"),
    "half the rows": ("*", "", "held", 0, "rows"),
    "cents": (
        "* REPLACE (round(100 * billed) AS billed, round(100 * paid) AS paid)",
        "",
        "held",
        0,
        "billed",
    ),
    "NULL column": ("* REPLACE (NULL AS patient_age)", "", "held", 0, "patient_age"),
    "new column": ("*, 'x' AS channel", "", "held", 0, 'new column: "channel"'),
    "renamed column": ("* RENAME (region AS area)", "", "held", 0, 'lacks 1 column: "region"'),
    "dropped column": ("* EXCLUDE (speciality)", "", "held", 0, 'lacks 1 column: "speciality"'),
}


def test_the_manuals_job_through_twelve_nights(con, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    setup = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/ingest.md").read_text(), re.DOTALL)[0]
    (job,) = re.findall(r"activate\n((?:dq .*\n)+)", (ROOT / "docs/guide-feed.md").read_text())
    Path("feed.toml").write_text(
        setup.split("END")[1].lstrip("'") + '[alerts.team]\nurl = "json://localhost"\n'
    )
    messages = []
    monkeypatch.setattr(Destination, "verify", lambda self: None)
    monkeypatch.setattr(Destination, "send", lambda self, title, body, kind: messages.append(body))
    load_fixture(con, "services")
    con.execute(
        f"CREATE VIEW clean AS SELECT * EXCLUDE planted_column REPLACE ({CODES} AS service_code) "
        "FROM services WHERE planted_column IS NULL"
    )
    assert len(job.splitlines()) == 3
    for night, (name, (columns, end, status, *_)) in enumerate(NIGHTS.items()):
        picked = f"hash(service_id) % 12 = {0 if name == 're-sent' else night}"
        picked += " AND service_id % 2 = 0" * (name == "half the rows")
        con.sql(f"SELECT {columns} FROM clean WHERE {picked}").write_csv(f"{night}.csv")
        with Path(f"{night}.csv").open("a") as file:
            file.write(end)
        commands = [shlex.split(x)[1:] for x in job.replace("incoming/*", str(night)).splitlines()]
        # The audit and the snapshot take most of the time, and the last ones show every night.
        for command in commands if night == len(NIGHTS) - 1 else commands[:1]:
            result = CliRunner().invoke(app, command, catch_exceptions=False)
            assert result.exit_code == (status == "held" and command[0] == "ingest"), (name, result.output)

    with duckdb.connect("dashboard.duckdb", read_only=True) as snapshot:
        ledger = snapshot.sql(
            "SELECT status, quarantined, reasons, rows, received FROM dq_batches"
        ).fetchall()
        for found, (*_, status, quarantined, reason) in zip(ledger, NIGHTS.values(), strict=True):
            assert found[:2] == (status, quarantined) and reason in " ".join(found[2]), found
        loaded = snapshot.sql("FROM claims ORDER BY ALL").fetchall()
    codes = "if(hash(service_id) % 12 = 1, ltrim(service_code, 'V'), service_code)"
    expected = f"SELECT * REPLACE ({codes} AS service_code)"
    assert loaded == con.sql(f"{expected} FROM clean WHERE hash(service_id) % 12 < 5 ORDER BY ALL").fetchall()
    assert duckdb14("feed.duckdb", "SELECT sum(rows) FROM dq_batches") == [[[len(loaded)]]]
    assert messages[0].startswith("FAIL batches of claims: batch 7") and "channel" not in str(messages)

    for command in (
        "release feed.duckdb 10 --add-columns",
        "withdraw feed.duckdb 10",
        "withdraw feed.duckdb 8",
    ):
        assert CliRunner().invoke(app, command.split(), catch_exceptions=False).exit_code == 0
    assert "RECOVERED" not in str(messages)
    with dq.connect("feed.duckdb") as feed:
        assert feed.sql("FROM claims ORDER BY ALL").fetchall() == loaded
        assert feed.sql("SELECT count(*) FROM claims_held_7").fetchall() == [(ledger[6][-1],)]


def test_a_watermark_passes_held_batches_and_goes_back_with_a_withdrawal(con, offer, rows, tmp_path):
    def night(*new):
        with closing(sqlite3.connect(tmp_path / "source.db")) as source, source:
            source.execute("CREATE TABLE IF NOT EXISTS t (day INTEGER, n INTEGER)")
            source.executemany("INSERT INTO t VALUES (?, ?)", new)
        checks = {"checks": {"c": {"query": "SELECT max(n) FROM t HAVING max(n) > 5 OR count(*) = 0"}}}
        batch = dq.ingest(con, "t", f"sqlite:///{tmp_path}/source.db", watermark="day", checks=checks)
        return batch.status, batch.received

    assert [night((1, 1)), night(), night((1, 1)), night((2, 9)), night((3, 2)), night()] == [
        ("loaded", 1), ("loaded", 0), ("loaded", 1), ("held", 1), ("loaded", 1), ("loaded", 0),
    ]  # fmt: skip
    dq.withdraw(con, 5)
    dq.release(con, 4)
    assert night() == ("loaded", 1)
    assert rows() == [(1, 1), (1, 1), (2, 9), (3, 2)]


@pytest.fixture
def files(tmp_path):
    """Two files of 200 rows, of which one does not fit, and one replaces the table's own."""
    for number in range(2):
        lines = "".join(f"{200 * number + i},{i or 'x'}\n" for i in range(200))
        (tmp_path / f"{number}.csv").write_text(f"id,n\n{lines}")
    with dq.connect(tmp_path / "start.duckdb") as con:
        con.execute("CREATE TABLE t (id INT, n INT); INSERT INTO t VALUES (1, -1), (201, -1)")
    return [tmp_path / "0.csv", tmp_path / "1.csv"]


def batches_loaded(db):
    """How many of the files are in, after checking that each is there whole, and once."""
    with duckdb.connect(db) as con:
        ledger = con.sql("SELECT rows, quarantined FROM dq_batches WHERE status = 'loaded'").fetchall()
        loaded = len(ledger)
        assert ledger == [(199, 1)] * loaded
        counts = "SELECT count(*), count(DISTINCT id), count_if(n < 0) FROM t"
        assert con.sql(counts).fetchall() == [(2 + 198 * loaded, 2 + 198 * loaded, 2 - loaded)]
        assert len(con.sql("FROM t_quarantine").fetchall()) == loaded
        return loaded


def test_fifty_kills_lose_and_double_no_row(files, db, tmp_path):
    with dq.connect(tmp_path / "start.duckdb") as con:
        dq.ingest(con, "t", files[0], key="id", update=True)

    def start_again():
        # After a kill that stored nothing, the next run meets whatever that left behind.
        if not db.exists() or batches_loaded(db) == 2:
            Path(f"{db}.wal").unlink(missing_ok=True)
            shutil.copyfile(tmp_path / "start.duckdb", db)

    for _ in killed_runs("ingest", db, "t", files[1], "--update", prepare=start_again):
        pass
    with dq.connect(db) as con:
        dq.ingest(con, "t", files[1], update=True)
    assert batches_loaded(db) == 2


def test_two_ingests_at_once_lose_and_double_no_row(files, db, tmp_path):
    def in_a_process(order):
        done = run_dq("ingest", db, "t", *files[::order], "--key", "id", "--update", "--wait", "600")
        assert done.returncode == 0, done.stderr

    shutil.copyfile(tmp_path / "start.duckdb", db)
    with ThreadPoolExecutor() as pool:
        list(pool.map(in_a_process, (1, -1)))
        with dq.connect(tmp_path / "start.duckdb") as con:
            list(pool.map(lambda x: dq.ingest(con.cursor(), "t", files[::x], key="id", update=True), (1, -1)))
    assert batches_loaded(db) == batches_loaded(tmp_path / "start.duckdb") == 2
