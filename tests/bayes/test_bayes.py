import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.naive_bayes import CategoricalNB

import dq_plugin as dq
from tests.support import agreed_rows, assert_close, real_data, run_dq

PRIORS = {"pistons": 0.1, "fuel system": 0.3, "sound": 0.6}
HANDBOOK = {
    "pistons": {"fuel_use": 0.1, "low_power": 0.15},
    "fuel system": {"fuel_use": 0.4, "low_power": 0.2},
    "sound": {"fuel_use": 0.0, "low_power": 0.07},
}
LOCOMOTIVES = [
    ([0.059, 0.941, 0], "fuel system"),
    ([0.081, 0.919, 0], "fuel system"),
    ([0.148, 0.393, 0.459], None),
    ([0.098, 0.185, 0.717], None),
]


def create(con, name, frame):
    con.register("frame", frame)
    con.execute(f"CREATE OR REPLACE TABLE {name} AS FROM frame")


def cases(n, diagnoses, signs, seed, values=3):
    """Rows whose signs are independent given the diagnosis, as the method assumes."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.arange(n) % diagnoses)
    edges = rng.dirichlet(np.ones(values), (signs, diagnoses)).cumsum(axis=2)
    drawn = {f"s{j}": (rng.random((n, 1)) > edges[j, truth, :-1]).sum(axis=1) for j in range(signs)}
    return pd.DataFrame({"id": np.arange(n), "d": [f"d{i:02d}" for i in truth], **drawn})


def posteriors(con, table="m_scored"):
    rows = con.execute(f"SELECT dq_posteriors FROM {table} ORDER BY id").fetchall()
    return np.array([list(each.values()) for (each,) in rows])


@pytest.fixture
def engines(con):
    signs = list(itertools.product([True, False], repeat=2))
    create(con, "engines", pd.DataFrame(signs, columns=["fuel_use", "low_power"]).assign(id=range(4)))
    records = [
        (state, i < signs["fuel_use"] * n, i < round(signs["low_power"] * n))
        for state, signs in HANDBOOK.items()
        for n in [round(1000 * PRIORS[state])]
        for i in range(n)
    ]
    create(con, "records", pd.DataFrame(records, columns=["state", "fuel_use", "low_power"]))
    return con


@pytest.mark.parametrize("source", ["records", "probabilities"])
def test_the_locomotive_table(engines, source):
    if source == "records":
        dq.train(engines, "m", dq.Bayes(smoothing=0), "records", target="state")
    else:
        dq.train(engines, "m", dq.Bayes(matrix=HANDBOOK, priors=PRIORS), "engines")
    rows = engines.execute(
        "SELECT dq_posteriors, dq_diagnosis, dq_flag FROM m_apply(engines) ORDER BY id"
    ).fetchall()
    assert [([round(p[name], 3) for name in PRIORS], decided) for p, decided, _ in rows] == LOCOMOTIVES
    assert [flag for *_, flag in rows] == [False, False, True, True]
    cell = "diagnosis = 'fuel system' AND sign = 'fuel_use' AND value = 'true'"
    assert_close(
        engines.execute(f"SELECT likelihood, prior FROM m_matrix WHERE {cell}").fetchall(), [(0.4, 0.3)]
    )


def test_reasons_are_log_ratios_against_the_runner_up(engines):
    dq.train(engines, "m", dq.Bayes(matrix=HANDBOOK, priors=PRIORS), "engines")
    expected = [
        {"feature": "fuel_use", "value": "true", "effect": math.log(0.4 / 0.1)},
        {"feature": "low_power", "value": "true", "effect": math.log(0.2 / 0.15)},
    ]
    assert_close(engines.execute("SELECT m_reasons(e) FROM engines e WHERE id = 0").fetchall(), [(expected,)])


def test_recognition_and_priors_by_diagnosis(engines):
    method = dq.Bayes(smoothing=0, recognition={"sound": 0.3, "fuel system": 0.99}, priors="equal")
    dq.train(engines, "m", method, "records", target="state")
    rows = engines.execute("SELECT dq_diagnosis, dq_score FROM m_apply(engines) ORDER BY id").fetchall()
    assert [decided for decided, _ in rows] == [None, None, None, "sound"]
    assert rows[3][1] == pytest.approx(0.93 / (0.9 * 0.85 + 0.6 * 0.8 + 0.93))


@settings(max_examples=8)
@given(st.integers(2, 5), st.integers(1, 5), st.sampled_from([0.01, 1.0, 3.0]), st.integers(0, 999))
def test_posteriors_equal_categorical_nb(diagnoses, signs, smoothing, seed):
    frame = cases(200, diagnoses, signs, seed)
    x = frame.drop(columns=["id", "d"]).apply(lambda sign: pd.factorize(sign)[0])
    expected = CategoricalNB(alpha=smoothing).fit(x, frame.d)
    mixed = x.astype({"s0": str})
    ours = dq.Bayes(smoothing, recognition=0).fit(mixed, frame.d, features=list(x))
    np.testing.assert_allclose(ours.predict_proba(mixed), expected.predict_proba(x), atol=1e-9, rtol=0)
    assert ours.classes_.tolist() == expected.classes_.tolist()


def test_a_missing_or_unseen_sign_gives_no_evidence(con):
    frame = cases(300, 3, 2, 0)
    create(con, "t", frame)
    dq.train(con, "m", dq.Bayes(), "t", target="d")
    con.execute("CREATE TABLE odd AS FROM (VALUES (0, 1, NULL), (1, 1, 7)) v(id, s0, s1)")
    alone = CategoricalNB().fit(frame[["s0"]].to_numpy(), frame.d).predict_proba([[1], [1]])
    np.testing.assert_allclose(posteriors(con, "m_apply(odd)"), alone, atol=1e-9)
    assert con.execute("SELECT dq_unseen FROM m_apply(odd) ORDER BY id").fetchall() == [(["s1"],), (["s1"],)]


def test_signs_that_rule_out_everything_are_undecided(db):
    with dq.connect(db) as con:
        con.execute("CREATE TABLE t AS FROM (VALUES ('a', 'x', 'x'), ('b', 'y', 'y')) v(d, p, q)")
        dq.train(con, "m", dq.Bayes(smoothing=0, recognition=0), "t", target="d")
        con.execute("INSERT INTO t VALUES ('c', 'x', 'y')")
    columns = "dq_score, dq_diagnosis, dq_flag, dq_posteriors, m_reasons(t)[1].effect"
    first, _, last = agreed_rows(db, f"SELECT {columns} FROM m_scored t ORDER BY d")
    assert first == (1.0, "a", False, {"a": 1.0, "b": 0.0}, math.inf)
    assert last == (0.0, None, True, {"a": 0.0, "b": 0.0}, None)


def test_a_joint_sign_counts_once_and_finds_what_its_parts_cannot(db):
    rows = [
        (i, a, b * 10.5, "odd" if (a == "x") != b else "even") for i in range(8) for a in "xy" for b in (0, 1)
    ]
    with dq.connect(db) as con:
        create(con, "t", pd.DataFrame(rows, columns=["id", "a", "b", "d"]))
        dq.train(con, "m", dq.Bayes(joint=[["a", "B"]], cuts={"b": [5]}), "t", target="d")
        assert con.execute("SELECT DISTINCT sign, value FROM m_matrix ORDER BY 2 LIMIT 1").fetchall() == [
            ("a & b", '["x", "[-inf, 5)"]')
        ]
        con.execute("INSERT INTO t VALUES (9, 'x', NULL, NULL), (9, 'z', 1, NULL)")
    found = agreed_rows(db, "SELECT DISTINCT d, dq_diagnosis, round(dq_score, 9) FROM m_scored ORDER BY 1")
    assert found == [("even", "even", 0.9), ("odd", "odd", 0.9), (None, None, 0.5)]


def test_numeric_signs_are_cut_into_equal_bins(con):
    con.execute("CREATE TABLE t AS SELECT i / 2 AS x, i >= 60 AS d FROM range(1, 101) r(i)")
    dq.train(con, "m", dq.Bayes(bins=4), "t", target="d")
    found = con.execute("SELECT value, n FROM m_matrix WHERE diagnosis = 'true'").fetchall()
    assert found == [("[-inf, 13)", 0), ("[13, 25.5)", 0), ("[25.5, 38)", 16), ("[38, inf)", 25)]


@settings(max_examples=5)
@given(st.lists(st.integers(3, 59), min_size=1, max_size=2, unique=True), st.integers(0, 999))
def test_learning_in_batches_equals_training_once(breaks, seed):
    frame = cases(60, 4, 3, seed, values=6).astype({"s0": str})
    frame.loc[:1, "d"] = ["d00", "d01"]
    frame.loc[59, ["d", "s0", "s1"]] = ["new", "new", 9]
    frame.loc[np.random.default_rng(seed).integers(2, 60, 6), "s2"] = None
    edges = [*sorted(breaks), 60]
    with dq.connect() as con:
        create(con, "t", frame)
        signs = {"target": "d", "features": ["s0", "s1", "s2"]}
        dq.train(con, "once", dq.Bayes(joint=[["s1", "s2"]]), "t", **signs)
        dq.train(con, "m", dq.Bayes(joint=[["s1", "s2"]]), "t", where=f"id < {edges[0]}", **signs)
        for start, end in itertools.pairwise(edges):
            learned = dq.learn(con, "m", "t", where=f"id >= {start} AND id < {end}")
        assert learned.version_ == len(edges)
        assert con.execute("FROM m_matrix").fetchall() == con.execute("FROM once_matrix").fetchall()
        np.testing.assert_allclose(posteriors(con), posteriors(con, "once_scored"), atol=1e-12)
        assert con.execute("SELECT max(unseen_share) FROM m_drift(t)").fetchall() == [(0,)]


def test_the_learn_command_keeps_the_view_on_the_first_table(db):
    with dq.connect(db) as con:
        create(con, "t", cases(50, 2, 2, 0))
        create(con, "more", cases(7, 1, 2, 1))
        dq.train(con, "m", dq.Bayes(), "t", target="d")
    assert "version 2" in run_dq("learn", db, "m", "more").stdout
    assert agreed_rows(db, "SELECT count(*), (SELECT max(n_total) FROM m_matrix) FROM m_scored") == [(50, 57)]


def test_wald_keeps_its_error_rates_and_counts_its_signs(db):
    rng = np.random.default_rng(0)
    sick = rng.random(6000) < 0.5
    signs = {f"s{j}": rng.random(len(sick)) < np.where(sick, 0.7, 0.35) for j in range(40)}
    handbook = {"sick": dict.fromkeys(signs, 0.7), "well": dict.fromkeys(signs, 0.35)}
    with dq.connect(db) as con:
        create(con, "t", pd.DataFrame({"id": range(len(sick)), **signs}))
        con.execute(
            "UPDATE t SET s0 = NULL, s1 = true, s2 = true, s3 = true, s4 = true, s5 = true WHERE id = 0"
        )
        dq.train(con, "m", dq.Bayes(matrix=handbook, priors="equal"), "t")
        tested = "SELECT unnest(m_wald(t, 'sick', 'well', alpha := 0.05, beta := 0.1)) FROM t"
        found = con.sql(f"{tested} ORDER BY id").df()
        with pytest.raises(Exception, match='no diagnosis "ill"'):
            con.execute("SELECT m_wald(t, 'ill', 'well') FROM t")
    assert 0.02 < (found.decision[~sick] == "sick").mean() <= 0.05
    assert 0.04 < (found.decision[sick] == "well").mean() <= 0.1
    # Each sign doubles the odds, and five pass (1 - 0.1) / 0.05. The sign not examined is not counted.
    assert_close(agreed_rows(db, f"{tested} WHERE id < 50 ORDER BY id")[0], ("sick", 5, 5 * math.log(2)))


def test_24_diagnoses_with_80_signs_agree_everywhere_without_underflow(db):
    frame = cases(2400, 24, 80, 0)
    with dq.connect(db) as con:
        create(con, "t", frame)
        dq.train(con, "m", dq.Bayes(smoothing=1e-9), "t", target="d")
    found = agreed_rows(db, "SELECT dq_posteriors FROM m_scored WHERE id < 50 ORDER BY id")
    x = frame.drop(columns=["id", "d"])
    expected = CategoricalNB(alpha=1e-9).fit(x, frame.d).predict_proba(x[:50])
    np.testing.assert_allclose([list(each.values()) for (each,) in found], expected, atol=1e-9)


def test_dermatology(con):
    path = real_data("diagnosis/dermatology.csv")
    con.execute("CREATE TABLE t AS SELECT *, row_number() OVER () - 1 AS i FROM read_csv(?)", [str(path)])
    dq.train(con, "m", dq.Bayes(recognition=0), "t", target="class", where="i % 10 < 7")
    right = "SELECT avg((dq_diagnosis = class::VARCHAR)::INT) FROM m_scored WHERE i % 10 >= 7"
    assert con.execute(right).fetchall()[0][0] >= 0.98


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"smoothing": -1}, "smoothing must be"),
        ({"recognition": 2}, "from 0 to 1"),
        ({"recognition": {"fule system": 0.5}}, '"fule system", but the diagnoses are'),
        ({"priors": {"sound": 1}}, 'no value for the diagnosis "fuel system"'),
        ({"priors": "flat"}, "priors must be"),
        ({"joint": [["fuel_use", "power"]]}, '"power", which is not among the signs'),
        ({"matrix": HANDBOOK}, 'priors must be "equal" or'),
        ({"matrix": HANDBOOK | {"x": {"fuel_use": 0.5}}}, '"low_power" under "x", has no probability'),
        ({"matrix": HANDBOOK | {"x": {"fuel_use": 2, "low_power": 0}}}, "that sum to 1"),
    ],
)
def test_a_wrong_setting_is_named(engines, settings, message):
    with pytest.raises(dq.DqError, match=message):
        dq.train(engines, "m", dq.Bayes(**settings), "records", target="state")


def test_only_counts_can_be_added_to(engines):
    dq.train(engines, "m", dq.Bayes(matrix=HANDBOOK, priors=PRIORS), "engines")
    with pytest.raises(dq.DqError, match="not a Bayes model made from counts"):
        dq.learn(engines, "m", "records")


def test_numpy_settings_are_stored_as_plain_json_and_learning_goes_on(con):
    con.execute("CREATE TABLE t AS SELECT i / 2 AS x, i % 7 / 3 AS y, i // 50 AS d FROM range(100) r(i)")
    priors = dict(zip(np.arange(2), np.float32([0.25, 0.75]), strict=True))
    method = dq.Bayes(np.int64(2), np.float32(0.5), priors, bins=np.int8(3), cuts={"y": range(1, 3)})
    dq.train(con, "m", method, "t", target="d")
    stored = dq.learn(con, "m", "t").get_params()
    assert (stored["bins"], stored["priors"], stored["cuts"]) == (3, {"0": 0.25, "1": 0.75}, {"y": [1, 2]})


@pytest.mark.parametrize("kind", [bool, np.bool_])
def test_true_and_false_diagnoses_are_spelt_as_in_sql(engines, kind):
    yes, no = kind(True), kind(False)
    matrix = {yes: {"fuel_use": 0.9}, no: {"fuel_use": {yes: 0.1, no: 0.9}}}
    method = dq.Bayes(matrix=matrix, priors={yes: 1, no: 3}, recognition={yes: 0.7})
    dq.train(engines, "m", method, "engines")
    found = engines.execute("SELECT dq_diagnosis, dq_posteriors FROM m_scored WHERE id = 0").fetchall()
    assert_close(found, [("true", {"true": 0.75, "false": 0.25})])
