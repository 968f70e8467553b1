import json
import os
import subprocess

import dq_plugin as dq
from tests.support import ROOT, assert_close

PROJECT = {
    "dbt_project.yml": "{name: bank, profile: bank, flags: {send_anonymous_usage_stats: false}}",
    "profiles.yml": """
bank:
  target: dev
  outputs:
    dev: {type: duckdb, path: bank.duckdb, threads: 2, plugins: [{module: dq_plugin.dbt}]}
""",
    "models/recent.sql": "SELECT * FROM loans WHERE split = 'test'",
    "models/odd.sql": """
{{ config(materialized='table', schema='marts') }}
SELECT loan_id, dq_score FROM odd_loan_apply({{ ref('recent') }})
""",
    "models/risk.sql": """
{{ config(schema='marts') }}
SELECT loan_id, loan_pd(l) AS pd FROM {{ ref('recent') }} l
""",
    "tests/gini_holds.sql": "FROM dq_gini(loan_pd_scored, defaulted, dq_score) WHERE gini < 0.3",
    "tests/gini_is_perfect.sql": "FROM dq_gini(loan_pd_scored, defaulted, dq_score) WHERE gini < 1",
    "tests/runs_in_the_udf.sql": """
SELECT 1
WHERE NOT EXISTS (FROM duckdb_functions() WHERE database_name = 'temp' AND function_name LIKE '%apply')
""",
}


def test_dbt_builds_on_the_models_and_tests_with_the_macros(bank, tmp_path):
    for name, content in PROJECT.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    done = subprocess.run(
        [ROOT / ".envs" / "dbt" / "bin" / "dbt", "build", "--profiles-dir", "."],
        cwd=tmp_path,
        env=os.environ | {"DO_NOT_TRACK": "1"},
        capture_output=True,
        text=True,
    )
    assert (tmp_path / "target" / "run_results.json").exists(), done.stdout + done.stderr
    results = json.loads((tmp_path / "target" / "run_results.json").read_text())["results"]
    assert {each["unique_id"].split(".")[2]: each["status"] for each in results} == {
        **dict.fromkeys(["recent", "odd", "risk"], "success"),
        **dict.fromkeys(["gini_holds", "runs_in_the_udf"], "pass"),
        "gini_is_perfect": "fail",
    }, done.stdout
    with dq.connect(bank) as con:
        built = con.execute("FROM main_marts.odd JOIN main_marts.risk USING (loan_id) ORDER BY 1").fetchall()
        direct = "SELECT loan_id, odd_loan(l), loan_pd(l) FROM loans l WHERE split = 'test' ORDER BY 1"
        assert_close(built, con.execute(direct).fetchall())
