import duckdb
import pytest

import dq_plugin as dq
from dq_plugin.catalog import objects
from tests.support import load_fixture


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"table": "loan"}, 'no table or view "loan". Did you mean "loans"'),
        ({"table": "none"}, '"none" is empty'),
        ({"target": None}, "learns from a target"),
        ({"target": "defaultd"}, 'no column "defaultd". Did you mean "defaulted"'),
        ({"target": "no such"}, 'target "no such" is neither a column'),
        ({"target": "grade = 1 +"}, "neither a column"),
        ({"target": "nosuch(grade)"}, "cannot be computed"),
        ({"target": "defaulted::INT + 1"}, r"holds 1 and 2, not true/false or 0/1"),
        ({"target": "split"}, "holds 'test' and 'train'.*\n.*--target \"split = 'test'\""),
        ({"target": "if(defaulted, 'Late', 'Paid')"}, "= 'Late'\"$"),
        ({"target": "if(defaulted, 'Fully Paid', 'Charged Off')"}, "= 'Charged Off'\"$"),
        ({"target": "if(defaulted, 'default', 'no default')"}, "= 'default'\"$"),
        ({"where": "RANDOM() < 0.5"}, r"changes each time .* random\(\).\n.*hash\(id\) % 10 < 7"),
        ({"where": "half()"}, r"uses random\(\)"),
        ({"where": "age IN (SELECT age FROM loans USING SAMPLE 9)"}, "a sample without a seed"),
        ({"target": "hash(uuid()) % 2"}, r"uses uuid\(\)"),
        ({"weight": "1 + random()"}, r"weight .* uses random\(\)"),
        ({"table": "drawn"}, 'rows of "drawn" change each time'),
        ({"target": "grade = 'Z'"}, "is false in every training row"),
        ({"target": "NULL::BOOLEAN"}, "is NULL in every training row"),
        ({"where": "defaulted"}, "is true in every training row"),
        ({"where": "age > 200"}, "no row where age > 200"),
        ({"where": "true); DROP TABLE loans; SELECT (1"}, "nor one SQL expression"),
        ({"features": ["age", "incom"]}, 'no column "incom"'),
        ({"features": ["issued"]}, '"issued" is a date or time'),
        ({"features": ["defaulted"]}, '"defaulted" is the target'),
        ({"exclude": ["nothing"]}, 'no column "nothing"'),
        ({"categorical": ["nothing"]}, 'no column "nothing"'),
        ({"features": ["age"], "exclude": ["age"]}, "no column to learn from"),
        ({"weight": "income"}, r'weight "income" is NULL, negative or no number in \d+ rows'),
        ({"method": dq.Scorecard(threshold="high")}, "threshold must be a number"),
        ({"method": dq.Isolation(flag_rate=5)}, "flag_rate must be a number from 0"),
        ({"method": dq.Scorecard}, r"such as dq.Scorecard\(\)"),
    ],
)
def test_the_cause_is_named_and_nothing_changes(con, arguments, message):
    load_fixture(con, "loans")
    con.execute("CREATE TABLE none AS FROM loans LIMIT 0")
    con.execute("CREATE MACRO draw() AS random(); CREATE MACRO half() AS draw() < 0.5")
    con.execute("CREATE SEQUENCE s; CREATE VIEW drawn AS FROM loans WHERE hash(nextval('s')) % 2 = 0")
    before = set(objects.existing(con))
    with pytest.raises(dq.DqError, match=message):
        dq.train(con, "m", **{"method": dq.Scorecard(), "table": "loans", "target": "defaulted", **arguments})
    assert set(objects.existing(con)) == before


@pytest.mark.parametrize(
    "where",
    [
        "hash(loan_id) % 10 < 7",
        "issued < now() + INTERVAL 99 YEAR AND current_date IS NOT NULL AND grade <> 'random()'",
        "if(age < -999, error('no age'), true)",
        "age IN (SELECT age FROM loans USING SAMPLE 50% (bernoulli, 1))",
    ],
)
def test_a_repeatable_condition_picks_its_rows(con, where):
    load_fixture(con, "loans")
    model = dq.train(con, "m", dq.Scorecard(), "loans", target="defaulted", where=where, features=["grade"])
    assert model.tables_["scorecard"]["n"].sum() == len(con.sql(f"FROM loans WHERE {where}"))


@pytest.mark.parametrize(
    ("y", "weight", "message"),
    [
        (["ok", "ok", "late"], None, r"^y holds .*\n.*: fit\(X, np.asarray\(y\) == 'late'\)$"),
        ([1, 1, 1], None, "^y is true in every .* check y.$"),
        ([0, 1, 1], [1, -1, 1], "^sample_weight is NULL, negative .* leave them out.$"),
    ],
)
def test_fit_names_its_own_arguments(y, weight, message):
    with pytest.raises(dq.DqError, match=message):
        dq.Scorecard().fit([[1], [2], [3]], y, weight)


def test_a_macro_suggests_no_outcome_from_the_one_value_that_it_sees(con):
    con.execute("CREATE TABLE t AS SELECT 'good' AS status, 1 AS x")
    with pytest.raises(duckdb.Error, match="status = <the bad value>"):
        con.execute("FROM dq_gini('t', status, x)").fetchall()


def test_too_many_columns_are_refused(con):
    con.execute(f"CREATE TABLE t AS SELECT {', '.join(f'i AS c{i}' for i in range(1001))} FROM range(9) r(i)")
    with pytest.raises(dq.DqError, match="1,001 columns are over the limit of 1,000"):
        dq.train(con, "m", dq.Isolation(), "t")
