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
        ({"target": "split"}, "holds 'test' and 'train'.*\n.*--target \"split = 'train'\""),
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
    before = set(objects.existing(con))
    with pytest.raises(dq.DqError, match=message):
        dq.train(con, "m", **{"method": dq.Scorecard(), "table": "loans", "target": "defaulted", **arguments})
    assert set(objects.existing(con)) == before


def test_too_many_columns_are_refused(con):
    con.execute(f"CREATE TABLE t AS SELECT {', '.join(f'i AS c{i}' for i in range(1001))} FROM range(9) r(i)")
    with pytest.raises(dq.DqError, match="1,001 columns are over the limit of 1,000"):
        dq.train(con, "m", dq.Isolation(), "t")
