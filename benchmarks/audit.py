"""Ten rule checks on 10 million synthetic claims: dq audit, pointblank and dbt tests, as whole processes.

Each tool counts the failing rows of the same rules in the same file. Only ours also stores those rows. The
best of three runs counts, so dbt has its parse cache.
"""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import dq_plugin as dq
from benchmarks.harness import THREADS, peer_python, race, scaled, timed

Counts = dict[str, int]

# The keys are shuffled, and most rules have a few offenders spread over the whole table.
TABLES = """
CREATE TABLE providers AS SELECT range AS provider_id FROM range(50000);
CREATE TABLE claims AS
SELECT
    CASE WHEN i % 100003 = 1 THEN (i - 1) * 7919 % 10000019 ELSE i * 7919 % 10000019 END AS claim_id,
    CASE WHEN i % 9973 > 0 THEN (hash(i, 1) % 2000000)::BIGINT END AS patient_id,
    (hash(i, 2) % 50005)::BIGINT AS provider_id,
    DATE '2026-01-01' + (hash(i, 3) % 365)::INT AS served,
    CASE WHEN i % 20011 = 0 THEN '?' ELSE ['open', 'paid', 'denied'][1 + (hash(i, 4) % 3)::INT] END AS status,
    ['north', 'south', 'east', 'west'][1 + (hash(i, 5) % 4)::INT] AS region,
    CASE WHEN i % 30011 = 0 THEN '?' ELSE printf('A%02d.%d', hash(i, 6) % 100, hash(i, 7) % 10) END AS code,
    CASE WHEN i % 5003 = 0 THEN -1 ELSE hash(i, 8) % 1000000 / 100 END::DOUBLE AS billed,
    (hash(i, 9) % 100)::INT AS age
FROM range($rows) AS numbers (i)
"""
STATUSES = ["open", "paid", "denied"]
REGIONS = ["north", "south", "east", "west"]
CODE = "^[A-Z][0-9]{2}[.][0-9]$"

OURS = {
    "patient": "dq_not_null('claims', patient_id)",
    "served": "dq_not_null('claims', served)",
    "billed": "dq_not_null('claims', billed)",
    "claim": "dq_unique('claims', claim_id)",
    "status": f"dq_accepted_values('claims', status, {STATUSES})",
    "region": f"dq_accepted_values('claims', region, {REGIONS})",
    "amount": "dq_range('claims', billed, 0, 10000)",
    "age": "dq_range('claims', age, 0, 120)",
    "code": f"dq_pattern('claims', code, '{CODE}')",
    "provider": "dq_orphans('claims', provider_id, 'providers', provider_id)",
}

POINTBLANK = f"""
import json, ibis, pointblank as pb
con = ibis.duckdb.connect("claims.duckdb", read_only=True)
run = (
    pb.Validate(con.table("claims"))
    .col_vals_not_null(["patient_id", "served", "billed"])
    .rows_distinct(["claim_id"])
    .col_vals_in_set("status", {STATUSES})
    .col_vals_in_set("region", {REGIONS})
    .col_vals_between("billed", 0, 10000)
    .col_vals_between("age", 0, 120)
    .col_vals_regex("code", "{CODE}")
    # A join, as col_vals_in_table takes a minute at this size.
    .col_vals_not_null("provider_id_right", pre=lambda t: t.left_join(con.table("providers"), "provider_id"))
    .interrogate(collect_extracts=False, collect_tbl_checked=False)
)
print(json.dumps(list(run.n_failed().values())))
"""


def main() -> None:
    rows = scaled(10_000_000)
    with TemporaryDirectory() as name:
        folder = Path(name)
        with dq.connect(folder / "claims.duckdb") as con:
            con.execute(TABLES, {"rows": rows})
        checks = (f'[checks.{name}]\nquery = "FROM {rule}"\n' for name, rule in OURS.items())
        (folder / "checks.toml").write_text("\n".join(checks))
        _write_dbt_project(folder)

        tools = {"ours": _ours, "pointblank": _pointblank, "dbt": _dbt}
        seconds: dict[str, float] = {}
        counts: dict[str, Counts] = {}
        # Taking turns spreads any other load on the machine over all three.
        for tool in [*tools] * 3:
            took, counts[tool] = timed(partial(tools[tool], folder), repeats=1)
            seconds[tool] = min(took, seconds.get(tool, took))
            assert counts[tool] == counts["ours"], counts
    race(f"audit, 10 rules on {rows:,} rows", seconds.pop("ours"), seconds, target=2)


def _run(folder: Path, *command: str | Path) -> str:
    quiet = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DBT_VERSION_CHECK": "false"}
    done = subprocess.run(command, cwd=folder, env=os.environ | quiet, capture_output=True, text=True)
    # 1 means that a check failed, as some must.
    assert done.returncode in (0, 1) and done.stdout, done.stdout + done.stderr
    return done.stdout


def _ours(folder: Path) -> Counts:
    command = ("-m", "dq_plugin", "audit", "claims.duckdb", "checks.toml", "--format", "json")
    results = json.loads(_run(folder, sys.executable, *command))["results"]
    return {result["check_name"]: result["failures"] for result in results}


def _pointblank(folder: Path) -> Counts:
    output = _run(folder, peer_python("pointblank"), "-c", POINTBLANK)
    return dict(zip(OURS, json.loads(output.splitlines()[-1]), strict=True))


def _dbt(folder: Path) -> Counts:
    _run(folder, peer_python("dbt").with_name("dbt"), "test", "--profiles-dir", ".")
    results = json.loads((folder / "target" / "run_results.json").read_text())["results"]
    return {result["unique_id"].split(".")[2]: result["failures"] for result in results}


def _write_dbt_project(folder: Path) -> None:
    """dbt's own tests where it has them, and SQL tests for the rest. JSON is YAML too."""

    def test(name: str, kind: str, column: str, **arguments: object) -> dict[str, object]:
        # These two would count the offending values, and not their rows.
        rows = {"fail_calc": "coalesce(sum(n_records), 0)"} if kind in ("unique", "accepted_values") else {}
        return {kind: {"name": name, "arguments": {"column_name": column, **arguments}, "config": rows}}

    tests = [
        test("patient", "not_null", "patient_id"),
        test("served", "not_null", "served"),
        test("billed", "not_null", "billed"),
        test("claim", "unique", "claim_id"),
        test("status", "accepted_values", "status", values=STATUSES),
        test("region", "accepted_values", "region", values=REGIONS),
        test(
            "provider", "relationships", "provider_id", to="source('main', 'providers')", field="provider_id"
        ),
    ]
    tables = [{"name": "claims", "data_tests": tests}, {"name": "providers"}]
    output = {"type": "duckdb", "path": "claims.duckdb", "threads": THREADS}
    offenders = "SELECT * FROM {{ source('main', 'claims') }} WHERE "
    files = {
        "dbt_project.yml": json.dumps({"name": "bench", "profile": "bench"}),
        "profiles.yml": json.dumps({"bench": {"target": "file", "outputs": {"file": output}}}),
        "models/sources.yml": json.dumps({"sources": [{"name": "main", "tables": tables}]}),
        "tests/amount.sql": offenders + "billed NOT BETWEEN 0 AND 10000",
        "tests/age.sql": offenders + "age NOT BETWEEN 0 AND 120",
        "tests/code.sql": offenders + f"NOT regexp_matches(code, '{CODE}')",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


if __name__ == "__main__":
    main()
