"""A trained scorecard in every engine and client, and on real loans."""

import json

import pytest

import dq_plugin as dq
from tests.support import (
    agreed_rows,
    assert_close,
    duckdb14,
    exported_scores,
    load_fixture,
    real_data,
    run_dq,
)

WHOLE = ["TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "BIGNUM"]
WHOLE += ["UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT", "UHUGEINT"]
FRACTIONAL = ["FLOAT", "DOUBLE", "DECIMAL(4, 1)", "DECIMAL(30, 10)"]
NUMBERS = {
    **{name: f"d::{name}" for name in WHOLE},
    **{name: f"(d / 10)::{name}" for name in FRACTIONAL},
    "raw": "d::DOUBLE",
}
COLUMNS = {
    **NUMBERS,
    "code": "d::INTEGER",
    "flag": "d > 4",
    "grade": "chr(65 + d % 5)::ENUM('A', 'B', 'C', 'D', 'E', 'new')",
    'it\'s a "name"': "['я', '', 'o''k', 'None', 'a, b'][d % 5 + 1]",
}
NAMES = ['"' + name.replace('"', '""') + '"' for name in COLUMNS]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A file with the model `m` on every input type. Rows from 3000 on are odd ones that it never saw."""
    path = tmp_path_factory.mktemp("scorecard") / "types.duckdb"
    digits = [f"(hash(i || ' {k}') % 10)::INTEGER" for k in range(len(COLUMNS))]
    prebins = ", ".join(
        f"CASE WHEN hash(i || 'null {k}') % 20 > 0 "
        f"THEN list_transform([{digits[k]}], lambda d: {sql})[1] END AS {name}"
        for k, (name, sql) in enumerate(zip(NAMES, COLUMNS.values(), strict=True))
    )
    with dq.connect(path) as con:
        risk = f"{' + '.join(digits)} + hash(i) % 40"
        con.execute(f"CREATE TABLE t AS SELECT i, {prebins}, {risk} > 115 AS bad FROM range(3000) AS r(i)")
        method = dq.Scorecard(raw=["raw"], special={"INTEGER": [0], "FLOAT": [0.7]}, keep=list(COLUMNS))
        dq.train(con, "m", method, "t", target="bad", exclude=["i"], categorical=["code"])
        con.execute(f"""
            INSERT INTO t (i, "FLOAT", "DOUBLE", raw, code, grade, {NAMES[-1]}, "HUGEINT") VALUES
                (3000, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
                (3001, 'nan', 'nan', 'nan', 77, 'new', 'new', 170141183460469231731687303715884105727),
                (3002, 'inf', 'inf', 'inf', -1, 'A', 'Я', -1),
                (3003, '-inf', '-inf', '-inf', 0, 'A', '', 0)
        """)
        con.execute("""
            INSERT INTO t (i, "DOUBLE")
            SELECT 3003 + row_number() OVER (), x FROM (
                SELECT unnest([nextafter(lower, -1e0), lower]) AS x FROM m_scorecard
                WHERE feature = 'DOUBLE' AND isfinite(lower)
            )
        """)
    return path


def test_every_engine_the_exported_file_and_duckdb_14_agree(trained, tmp_path):
    rows = agreed_rows(trained, "SELECT dq_score, dq_points, dq_flag, dq_unseen FROM m_scored ORDER BY i")
    assert len(rows) > 3006
    assert rows[3001][3] == ["code", "grade", 'it\'s a "name"']
    with dq.connect(trained, read_only=True) as con:
        assert_close(exported_scores(con, "m", "t", tmp_path), [row[0] for row in rows])
    agreed_rows(trained, "SELECT m(t), m_reasons(t) FROM t WHERE i >= 2990 ORDER BY i")


def points_by_hand(bins, value):
    """A value's row of the scorecard, found as a validator would find it."""
    by_kind = {row["kind"]: row for row in bins}
    if value is None or value != value:
        return by_kind["missing"]["points"]
    if "unseen" in by_kind:
        text = json.dumps(value) if isinstance(value, bool) else str(value)
        return next((row for row in bins if text in (row["categories"] or ())), by_kind["unseen"])["points"]
    value = float(value)
    if raw := by_kind.get("raw"):
        return raw["points"] + raw["points_per_unit"] * {float("inf"): 9, float("-inf"): 0}.get(value, value)
    specials = [row for row in bins if row["kind"] == "special" and row["lower"] == value]
    return (specials or [row for row in bins if row["kind"] == "interval" and row["lower"] <= value])[-1][
        "points"
    ]


def test_points_and_reasons_can_be_read_off_the_scorecard(trained):
    with dq.connect(trained, read_only=True) as con:
        card = con.sql("FROM m_scorecard").to_arrow_table().to_pylist()
        rows = con.sql("SELECT s, m_reasons(s) FROM m_scored s WHERE i >= 2800").fetchall()
    bins = {name: [row for row in card if row["feature"] == name] for name in COLUMNS}
    best = {name: max(row["points"] for row in bins[name] if row["n"]) for name in COLUMNS}
    best["raw"] = max(points_by_hand(bins["raw"], x) for x in (0, 9, None))
    for row, reasons in rows:
        points = {name: points_by_hand(bins[name], row[name]) for name in COLUMNS}
        assert row["dq_points"] == pytest.approx(sum(points.values()), abs=1e-9)
        lost = sorted(((best[name] - points[name], name) for name in COLUMNS), reverse=True)[:3]
        assert_close([(reason["effect"], reason["feature"]) for reason in reasons], lost)


def test_the_scorecards_counts_and_woe_are_those_of_the_macros(con):
    load_fixture(con, "loans")
    dq.train(con, "m", dq.Scorecard(), "loans", target="defaulted")
    figures = "n, goods, bads, bad_rate, woe, iv"
    card = con.sql(f"SELECT lower, {figures} FROM m_scorecard WHERE feature = 'income' AND n > 0").fetchall()
    cuts = [row[0] for row in card[1:] if row[0] is not None]
    assert len(cuts) > 2
    macro = f"SELECT lower, {figures} FROM dq_woe_binned(loans, defaulted, income, cuts := {cuts})"
    assert_close(card, con.sql(macro).fetchall())


def test_rows_inserted_by_an_old_client_show_up_scored(db):
    with dq.connect(db) as con:
        load_fixture(con, "loans")
        dq.train(con, "m", dq.Scorecard(), "loans", target="defaulted")
    copy = "INSERT INTO loans SELECT * REPLACE (-1 AS loan_id) FROM loans WHERE loan_id = 100001"
    _, (first, second) = duckdb14(db, copy, "SELECT dq_points FROM m_scored WHERE loan_id IN (-1, 100001)")
    assert first == second != [None]


@pytest.mark.parametrize(
    ("name", "target", "keep", "floor"),
    [
        ("hmeq", "BAD", [], 0.82),
        ("german", "class = 'bad'", ["personal_status", "foreign_worker"], 0.55),
        ("taiwan", "default_payment_next_month", [], 0.53),
    ],
)
def test_real_loans_from_the_command_line(db, name, target, keep, floor):
    split = "CREATE TABLE loans AS SELECT *, rowid % 10 >= 7 AS test FROM loaded"
    gini = f"SELECT gini FROM dq_gini(m_scored, {target}, dq_score, segment := test) WHERE segment"
    for command in (
        ["load", db, "loaded", real_data(f"loans/{name}.csv")],
        ["sql", db, split],
        [
            "train",
            db,
            "m",
            "--method",
            "scorecard",
            "--table",
            "loans",
            "--target",
            target,
            "--where",
            "NOT test",
            f"--set=keep={json.dumps(keep)}",
        ],
        ["sql", db, gini, "--format", "json"],
    ):
        done = run_dq(*command)
        assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)[0]["gini"] >= floor


@pytest.mark.parametrize("trained", ["FLOAT", "DOUBLE"])
def test_a_value_scores_the_same_in_each_type_of_number(db, trained):
    rows = "SELECT i, ((i % 25) / 100)::{} AS rate, hash(i) % 40 < i % 25 AS bad FROM range(4000) r(i)"
    kinds = ("FLOAT", "DOUBLE", "DECIMAL(4, 2)")
    with dq.connect(db) as con:
        con.execute(f"CREATE TABLE t AS {rows.format(trained)}")
        dq.train(con, "m", dq.Scorecard(), "t", target="bad", features=["rate"])
    queries = [
        f"""WITH o AS ({rows.format(kind)})
        SELECT count(*), (SELECT max(psi) FROM m_drift('o'))
        FROM m_apply('o') a JOIN m_scored b USING (i) WHERE a.dq_score <> b.dq_score"""
        for kind in kinds
    ]
    assert [agreed_rows(db, query) for query in queries] == [[(0, 0)]] * len(kinds)
