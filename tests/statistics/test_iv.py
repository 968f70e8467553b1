import pytest

from dq_plugin.training.prepare import Needs, Request, prepare
from tests.statistics.references import records
from tests.support import load_fixture


def test_each_column_has_the_iv_of_its_woe_table(con):
    load_fixture(con, "loans")
    found = {row["feature"]: row["iv"] for row in records(con, "FROM dq_iv(loans, defaulted)")}
    assert "defaulted" not in found
    for macro, columns in {
        "dq_woe": ["purpose", "grade", "home_owner"],
        "dq_woe_binned": ["amount", "age", "income", "debt_ratio", "late_payments"],
    }.items():
        for column in columns:
            (total,) = records(con, f"SELECT sum(iv) AS iv FROM {macro}(loans, defaulted, {column})")
            assert found[column] == pytest.approx(total["iv"], abs=1e-12)
    values = [iv for iv in found.values() if iv is not None]
    assert values == sorted(values, reverse=True)


def test_identifiers_have_no_iv_and_every_type_is_read(con):
    con.execute("""
        CREATE TABLE t AS SELECT
            i AS serial, md5(i::VARCHAR) AS token, uuid() AS key, i * 1000003 AS customer_id,
            sqrt(i) AS measure, (hash(i) % 1000000)::INTEGER AS income,
            DATE '2020-01-01' + (i // 7)::INTEGER AS day, [i % 2] AS list,
            NULL::VARCHAR AS empty, i % 3 = 0 AS bad
        FROM range(300) AS r(i)
    """)
    found = {row["feature"]: row for row in records(con, "FROM dq_iv(t, bad)")}
    identifiers = {name for name, row in found.items() if row["iv"] is None}
    assert identifiers == {"serial", "token", "key", "customer_id"}
    assert {found[name]["note"] for name in identifiers} == {"identifier"}
    assert [found[name]["bins"] for name in ("measure", "day", "list", "empty")] == [10, 10, 2, 1]


@pytest.mark.parametrize(
    ("target", "own"),
    [
        ("\"loan status\" = 'bad'", {"loan status"}),
        ("LOAN", {"loan"}),
        ("loan::BOOLEAN OR status > 1", {"loan", "status"}),
        ('"late (90)"', {"late (90)"}),
    ],
)
def test_only_the_targets_own_columns_are_left_out(con, target, own):
    con.execute("""
        CREATE TABLE t AS SELECT
            ['bad', 'good'][i % 2 + 1] AS "loan status", (i % 5 = 0)::INTEGER AS loan,
            i % 3 AS status, i % 4 AS bad,
            i % 7 = 0 AS "late (90)", i % 6 AS late, i % 2 AS boolean
        FROM range(60) AS r(i)
    """)
    features = {row["feature"] for row in records(con, f"FROM dq_iv(t, {target})")}
    assert set(con.table("t").columns) - features == own


def test_a_table_larger_than_the_sample_is_counted_in_full_and_repeatably(con):
    con.execute("""
        CREATE TABLE t AS SELECT sqrt(i) AS x, CASE WHEN i = 77777 THEN 'rare' ELSE 'usual' END AS kind,
            hash(i) % 300000 < i AS bad
        FROM range(250000) AS r(i)
    """)
    x, kind = records(con, "FROM dq_iv(t, bad)")
    (exact,) = records(con, "SELECT sum(iv) AS iv FROM dq_woe_binned(t, bad, x)")
    assert x["iv"] == pytest.approx(exact["iv"], rel=0.01)
    assert kind["bins"] == 2
    assert records(con, "FROM dq_iv(t, bad)")[0]["iv"] == pytest.approx(x["iv"], abs=1e-12)


def test_iv_and_training_agree_on_identifiers_and_codes(con):
    con.execute("""
        CREATE TABLE t AS SELECT
            hash(i) % 900 * 1009 AS patient_nbr, 5000000000 + i * 104729 AS LoanNr, 'p' || i % 80 AS provider,
            'u' || i % 70 || '@example.org' AS c, i % 30 AS ward_type_id, 'K' || i % 700 AS item,
            i % 30 AS visits, hash(i, 1) % 30 < i % 30 AS bad
        FROM range(1200) AS r(i)
    """)
    found = {row["feature"]: row for row in records(con, "FROM dq_iv('t', bad)")}
    with prepare(con, Request("t", exclude=["bad"]), Needs()) as data:
        used = {each.name for each in data.inputs}
    assert {name for name, row in found.items() if row["iv"] is not None} == used
    assert used == {"ward_type_id", "item", "visits"}
    (by_value,) = records(con, "SELECT sum(iv) AS iv FROM dq_woe('t', bad, ward_type_id)")
    assert found["ward_type_id"]["iv"] == pytest.approx(by_value["iv"])
    assert [found[name]["bins"] for name in ("ward_type_id", "visits")] == [30, 10]


def test_the_sample_of_a_large_table_does_not_depend_on_its_order(con):
    con.execute("CREATE TABLE t AS SELECT sin(i) AS x, hash(i) % 9 < 3 * x AS y FROM range(300000) r(i)")
    con.execute("CREATE TABLE sorted AS FROM t ORDER BY x")
    ((first,),), ((second,),) = (
        con.sql(f"SELECT iv FROM dq_iv('{t}', y)").fetchall() for t in ("t", "sorted")
    )
    (exact,) = con.sql("SELECT sum(iv) FROM dq_woe_binned('t', y, x)").fetchall()
    assert first == pytest.approx(second, rel=1e-12)
    assert first == pytest.approx(exact[0], rel=0.1)
