"""What holds for every statistic: its arguments, its names, and old clients."""

import duckdb
import pytest

import dq_plugin as dq
from tests.support import assert_close, duckdb14, load_fixture

CALLS = [
    "dq_woe({table}, {target}, {x})",
    "dq_woe_binned({table}, {target}, {x})",
    "dq_iv({table}, {target})",
    "dq_gini({table}, {target}, {x})",
    "dq_metrics({table}, {target}, {x})",
    "dq_compare({table}, {target}, {x}, 0.3)",
    "dq_roc({table}, {target}, {x})",
    "dq_gains({table}, {target}, {x})",
    "dq_calibration({table}, {target}, {x})",
    "dq_backtest({table}, {target}, {x}, {x} IS NULL)",
    "dq_rating_tests({table}, {target}, {x}, left({x}::VARCHAR, 3), development := {x}::VARCHAR LIKE '%1')",
    "dq_cutoffs({table}, {target}, {x}, gain := {x}, loss := 2)",
    "dq_fairness({table}, {x}, {target})",
    "dq_migration({table}, {x}, {x})",
    "dq_psi({table}, {table}, {x})",
]
each_call = pytest.mark.parametrize("call", CALLS, ids=lambda call: call.partition("(")[0])


@pytest.fixture(scope="module")
def con():
    with dq.connect() as connection:
        connection.execute("""
            CREATE TABLE t AS SELECT (i % 3 = 0)::INTEGER AS y, i % 7 / 10 AS x, y + 1 AS coded,
                ['yes', 'no'][y + 1] AS text
            FROM range(50) AS r(i)
        """)
        yield connection


def run(con, call, table="t", target="y", x="x"):
    return con.sql("FROM " + call.format(table=table, target=target, x=x)).fetchall()


@each_call
def test_a_quoted_column_name_is_an_error(con, call):
    for role, name in (("target", "y"), ("x", "x")):
        if f"{{{role}}}" in call:
            with pytest.raises(duckdb.Error, match=f"'{name}' is a text constant, not a column"):
                run(con, call, **{role: f"'{name}'"})


@pytest.mark.parametrize("call", CALLS[:-2])
def test_a_target_of_other_values_is_an_error_with_a_remedy(con, call):
    for target in ("coded", "text"):
        with pytest.raises(duckdb.Error, match=f"target {target} holds .* as in: {target} = "):
            run(con, call, target=target)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("dq_gini(t, y, text)", "text is VARCHAR, not a number"),
        ("dq_gini(t, y, x, segment := 'text')", "'text' is a text constant"),
        ("dq_gini(t, y, x, weight := x - 1)", "A weight is finite and 0 or more"),
        ("dq_woe(t, y, x, weight := 'inf'::DOUBLE)", "A weight is finite and 0 or more"),
        ("dq_metrics(t, y, x, weight := x - 1)", "A weight is finite and 0 or more"),
        ("dq_gains(t, y, x, weight := x - 1)", "A weight is finite and 0 or more"),
        ("dq_psi(t, t, x, segment := 'text')", "'text' is a text constant"),
        ("dq_calibration(t, y, x, segment := 'text')", "'text' is a text constant"),
        ("dq_backtest(t, y, x, 'text')", "'text' is a text constant"),
        ("dq_gains(t, y, x, bins := 0)", "bins must be a whole number"),
        ("dq_psi(t, t, x, bins := 2.5)", "bins must be a whole number"),
    ],
)
def test_other_bad_arguments(con, call, message):
    with pytest.raises(duckdb.Error, match=message):
        run(con, call)


@each_call
def test_columns_and_tables_may_be_named_like_parameters_or_oddly(con, call):
    expected = run(con, call)
    for table, target, x in [("tbl", "score", "target"), ('"мой стол"', '"n ""bads"""', '"a.b select"')]:
        con.execute(f"CREATE OR REPLACE VIEW {table} AS SELECT y AS {target}, x AS {x} FROM t")
        found = run(con, call, table, target, x)
        if "dq_iv" in call:
            assert_close([row[1:] for row in found], [row[1:] for row in expected if row[0] == "x"])
        else:
            assert_close(found, expected)


@each_call
def test_an_empty_table_gives_no_figures(con, call):
    con.execute("CREATE OR REPLACE VIEW empty AS FROM t WHERE x > 9")
    assert run(con, call, table="empty") == []


def test_duckdb_14_gives_the_same_results_without_the_plugin(db):
    queries = ["FROM " + call.format(table="loans", target="defaulted", x="debt_ratio") for call in CALLS]
    queries += [
        "FROM dq_woe(loans, defaulted, grade, weight := amount::DOUBLE)",
        "FROM dq_gini(loans, defaulted, income, segment := grade, weight := amount)",
        "FROM dq_metrics(loans, defaulted, debt_ratio, segment := grade, weight := amount)",
        "FROM dq_gains(loans, defaulted, debt_ratio, weight := amount)",
        "FROM dq_gini(distinct_scores, bad, x)",
        "FROM dq_gini(distinct_scores, bad, x, segment := x < 50)",
        "FROM dq_iv(loans, grade >= 'E' AND late_payments > 0)",
        "WITH late AS (FROM loans WHERE late_payments > 0) FROM dq_psi(loans, late, purpose)",
    ]
    with dq.connect(db) as con:
        load_fixture(con, "loans")
        con.execute(
            "CREATE TABLE distinct_scores AS SELECT sqrt(i) AS x, i % 7 = 0 AS bad FROM range(9000) r(i)"
        )
        expected = [con.sql(query).fetchall() for query in queries]
    assert all(expected)
    assert_close(duckdb14(db, *queries), expected)
