import numpy as np
import pytest

import dq_plugin as dq
from dq_plugin.training.prepare import Needs, Request, prepare
from tests.support import load_fixture


def chosen(con, columns, rows=3000, **request):
    con.execute(
        f"CREATE OR REPLACE TABLE t AS SELECT hash(i) % 97 / 7 AS x, {columns} FROM range({rows}) r(i)"
    )
    with prepare(con, Request("t", **request), Needs()) as data:
        return data


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        ("i * 3 + 1000 AS number", "an identifier"),
        ("i % 50 AS provider_id", "an identifier"),
        ("md5(i::VARCHAR) AS token", "an identifier"),
        ("i::VARCHAR AS claimId", "an identifier"),
        ("DATE '2020-01-01' + i::INT AS day", "a date or time"),
        ("(DATE '2020-01-01' + (i % 99)::INT)::VARCHAR AS day", "a date or time"),
        ("'called back about ' || i AS remark", "free text"),
        ("'same' AS flag", "constant"),
        ("NULL::INT AS nothing", "empty"),
        ("[i] AS several", "of type BIGINT[]"),
        ("i % 7 AS dq_score", "named like a model's output"),
    ],
)
def test_what_is_left_out_and_why(con, column, reason):
    data = chosen(con, column)
    assert [each.name for each in data.inputs] == ["x"]
    assert data.left_out[column.split()[-1]].startswith(reason)


@pytest.mark.parametrize(
    "column",
    [
        "(hash(i) % 1000000000)::BIGINT AS income",
        "i % 9 AS paid",
        "CASE WHEN i % 2 = 0 THEN 1 END AS checked",
        "i = 77777 AS rare",
        "printf('%03d', i % 900) AS service",
        "(i % 1400)::VARCHAR AS drg_code",
        "'C' || i % 50000 AS item",
        "'a long name of group ' || i % 100 AS description",
    ],
)
def test_what_is_kept(con, column):
    assert chosen(con, column, rows=200_000).left_out == {}


@pytest.mark.parametrize(
    "amount", ["(i / 8)::VARCHAR", "(i % 700 * 25)::VARCHAR", "format('{:t },{:02d} €', i * 9, i % 99)"]
)
def test_text_that_is_really_numbers_says_so(con, amount):
    with pytest.raises(dq.DqError, match=r'"amount" is text, but holds numbers of the form .* --categorical'):
        chosen(con, f"CASE WHEN i % 50 = 0 THEN 'n/a' ELSE {amount} END AS amount")
    assert chosen(con, f"{amount} AS amount", categorical=["amount"]).inputs[1].categorical


def test_numbers_that_are_codes_train_as_categories_with_or_without_features(con):
    columns = "i % 8 + 1 AS discharge_type_id, (10000 + i % 300 * 7)::DOUBLE AS zip, i % 9 AS num_loans"
    for features in (None, ["x", "discharge_type_id", "zip", "num_loans"]):
        data = chosen(con, columns, features=features)
        assert [each.categorical for each in data.inputs] == [False, True, True, False]


def test_a_provider_is_kept_by_calling_it_categorical_but_a_patient_only_as_a_feature(con):
    columns, both = "i % 50 AS provider_id, i % 700 AS member_no", ["provider_id", "member_no"]
    assert list(chosen(con, columns).left_out) == both
    assert list(chosen(con, columns, categorical=both).left_out) == ["member_no"]
    assert [each.categorical for each in chosen(con, columns, features=both).inputs] == [True, True]


@pytest.mark.parametrize(
    "method", [dq.Scorecard(), dq.Bayes(), dq.Isolation(trees=5)], ids=lambda method: method.name
)
def test_nothing_personal_is_stored_with_a_model(con, method):
    con.execute("""
        CREATE TABLE t AS SELECT
            'Zed Quux' || chr(97 + (i % 26)::INT) AS full_name, 'quux' || i % 40 || '@example.org' AS c2,
            (77123400 + i % 90)::DOUBLE AS member_nbr,
            CASE WHEN i % 3 > 0 THEN 'QUUX' || i % 50 END AS passport, i % 3 + hash(i) % 4 AS late
        FROM range(600) r(i)
    """)
    target = "(passport IS NULL)"
    model = dq.train(con, "m", method, "t", target=target)
    assert list(model.feature_names_in_) == ["late"]
    assert "full_name: a person's name, so used only if named in --features" in model.summary_
    stored = con.execute("SELECT table_name FROM duckdb_tables() WHERE table_name <> 't'").fetchall()
    text = str([con.table(name).fetchall() for (name,) in stored]).lower()
    assert "quux" not in text and "771234" not in text


def test_codes_too_long_for_a_double_stay_distinct(con):
    con.execute("CREATE TABLE t AS SELECT 9007199254740992 + i % 2 AS card, i % 2 AS d FROM range(40) r(i)")
    dq.train(con, "m", dq.Bayes(), "t", target="d", features=["card"], categorical=["card"])
    assert con.execute("SELECT bool_and(dq_diagnosis = d::VARCHAR) FROM m_scored").fetchall() == [(True,)]


def test_the_summary_says_what_was_used_and_what_counted_as_good(con):
    load_fixture(con, "loans")
    con.execute("""CREATE VIEW v AS SELECT * EXCLUDE defaulted,
        CASE WHEN defaulted THEN 'bad' WHEN age > 60 THEN NULL
            WHEN age < 25 THEN 'late' ELSE 'paid' END AS status FROM loans""")
    model = dq.train(
        con, "loan_pd", dq.Scorecard(), "v", target="status = 'bad'", where="split = 'train'", exclude=["AGE"]
    )
    (labelled,) = con.execute("SELECT count(status) FROM v WHERE split = 'train'").fetchone()
    for text in [
        f"{labelled:,} of",
        "with status 'late' and 'paid'",
        "age: excluded",
        "split: used to",
        "FROM loan_pd_scored",
    ]:
        assert text in model.summary_


def test_a_sample_depends_on_the_seed_and_not_on_threads(con):
    con.execute("CREATE TABLE t AS SELECT i / 2 AS x FROM range(500000) r(i)")
    samples = []
    for threads, seed in [(1, 0), (4, 0), (4, 1)]:
        con.execute(f"SET threads = {threads}")
        with prepare(con, Request("t", features=["x"]), Needs()) as data:
            samples.append(data.sample(2000, seed)["x"].to_numpy())
    assert len(set(samples[0])) == 2000 and samples[0].mean() == pytest.approx(125_000, rel=0.05)
    assert np.array_equal(samples[0], samples[1]) and len(set(samples[1]) & set(samples[2])) < 50
