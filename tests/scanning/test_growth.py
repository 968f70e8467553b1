"""The checks that a scan writes for a short table keep no honest row out of a long one."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import dq_plugin as dq
from tests.scanning.claims import scanned

FIRST, ALL = 300, 18_000


def stays(key, who, seed):
    """Synthetic rows that meet only by chance."""
    rng = np.random.default_rng(seed)
    admitted = np.datetime64("2026-01-01") + rng.integers(365, size=ALL)
    return pd.DataFrame(
        {
            who: [f"P{x}" for x in rng.integers(100_000, 140_000, ALL)],
            key: range(ALL),
            "doctor": [f"D{x}" for x in rng.integers(1000, 1900, ALL)],
            "admitted": admitted,
            "discharged": admitted + rng.integers(1, 9, ALL),
        }
    )


def comparing_checks(con, frame, folder):
    scanned(con, frame[:FIRST], checks=folder / "checks.toml")
    checks = tomllib.loads((folder / "checks.toml").read_text())["checks"]
    return {x: each for x, each in checks.items() if x.endswith(("key", "overlap", "duplicate"))}


def offered(con, frame, checks, folder):
    frame.to_csv(folder / "night.csv", index=False)
    return dq.ingest(con, "t", folder / "night.csv", checks={"checks": checks})


@pytest.mark.parametrize(("key", "who"), [("claim_id", "patient"), ("id", "patient_id"), ("id", "bene")])
@pytest.mark.parametrize("seed", range(2))
def test_rows_that_meet_by_chance_pass_and_a_repeated_key_does_not(con, tmp_path, key, who, seed):
    frame = stays(key, who, seed)
    checks = comparing_checks(con, frame, tmp_path)
    assert offered(con, frame[FIRST:], checks, tmp_path).rows == ALL - FIRST
    again = frame[:50].assign(**{who: "P1"})
    assert f"50 rows: fails check {key}_key" in offered(con, again, checks, tmp_path).reasons


@pytest.mark.parametrize(("columns", "severity"), [(4, "warn"), (8, None)])
def test_equal_rows_are_errors_only_in_a_wide_table(con, tmp_path, columns, severity):
    cells = np.random.default_rng(0).integers(60, size=(FIRST, columns))
    frame = pd.DataFrame(cells).add_prefix("part_").assign(id=range(FIRST))
    assert comparing_checks(con, frame, tmp_path)["duplicate"].get("severity") == severity


@pytest.mark.parametrize(("key", "is_checked"), [("claim_id", False), ("id", True)])
def test_a_patient_may_be_unique_only_where_the_rows_may_be_patients(con, tmp_path, key, is_checked):
    frame = pd.DataFrame({"patient_id": [f"P{10_000 + 7 * i}" for i in range(FIRST)], key: range(FIRST)})
    assert ("patient_id_key" in comparing_checks(con, frame, tmp_path)) == is_checked
