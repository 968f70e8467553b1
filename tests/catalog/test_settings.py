"""No result depends on the client, on a connection's settings, or on the file's history."""

import inspect
import json
import re
import shutil

import duckdb
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dq_plugin as dq
from dq_plugin.db import sqlfiles
from dq_plugin.db.defaults import DEFAULTS
from dq_plugin.fixtures import generate
from tests.engines.graphs import Written
from tests.support import agreed_rows, assert_close, duckdb14

pytestmark = pytest.mark.xdist_group("settings")

EVERY_CLIENT = {
    "default_order": "desc",
    "default_null_order": "nulls_first",
    "integer_division": "true",
    "ieee_floating_point_ops": "false",
    "default_collation": "nocase.noaccent",
    "preserve_insertion_order": "false",
    "preserve_identifier_case": "false",
    "disable_timestamptz_casts": "true",
    "scalar_subquery_error_on_multiple_rows": "false",
    "Calendar": "japanese",
    "TimeZone": "Pacific/Kiritimati",
    "threads": "1",
}
SETTINGS = EVERY_CLIENT | {
    "table_function_identifier_conversion": "DISABLE_IMPLICIT_STRING",
    "dialect_compatibility_mode": "spark",
    "errors_as_json": "true",
    "enable_macro_dependencies": "true",
    "enable_view_dependencies": "true",
}
MODELS = {"card": "loans", "forest": "loans", "ratio": "loans", "fit": "services", "odd": "services"}
ORDERED = [
    *(
        macro.header.partition("Example:")[2].strip(" \n;").replace(" / ", " ** -1 * ")
        for macro in sqlfiles.macros()
    ),
    "FROM dq_woe('loans', defaulted, grade)",
    "FROM dq_gini('loans', defaulted, amount, segment := grade)",
    "FROM dq_metrics('card_scored', defaulted, dq_score, segment := CASE WHEN age > 30 THEN grade END)",
    "FROM dq_compare('card_scored', defaulted, dq_score, 0.1, segment := grade)",
    "FROM dq_calibration('card_scored', defaulted, dq_score)",
    "FROM dq_psi('loans', 'late', grade)",
    "FROM dq_psi('late', 'loans', age, segment := grade)",
    "FROM dq_calibration('card_scored', defaulted, dq_score, 2, segment := grade)",
    "FROM dq_rating_tests('card_scored', defaulted, dq_score, grade, grade, development := age > 40)",
    "FROM dq_fairness('card_scored', grade, dq_flag)",
    "FROM card_drift('loans', segment := grade)",
    "FROM dq_bayes_counts('loans', grade, ['purpose', 'grade'])",
    "FROM dq_review_queue('loans', late_payments, 30, per := grade, cap := 5, random_rows := 9)",
    "FROM card_profile",
    *(f"FROM {name}_drift('late')" for name in ("card", "forest", "ratio")),
    "FROM fit_drift('services')",
]
UNORDERED = [
    *(f"FROM {name}_scored" for name in MODELS),
    *(f"SELECT #1, {name}(t) FROM {table} t" for name, table in MODELS.items()),
    *(f"SELECT #1, {name}_reasons(t) FROM {MODELS[name]} t" for name in ("card", "fit", "odd")),
    "SELECT #1, fit_wald(s, speciality, 'radiology') FROM services s",
    "FROM card_scorecard",
    "FROM dq_unique('loans', (grade, purpose, age))",
    "FROM dq_accepted_values('loans', grade, ['A', 'B'])",
    "WITH known AS (SELECT 'A' AS code) FROM dq_orphans('loans', grade, 'known', code)",
]
# The rules give rows in no order, and the age of a feed changes by the moment.
RULES = re.compile(
    r"dq_(not_null|unique|accepted_values|range|pattern|orphans|duplicates|overlaps|check_digit)\("
)
QUERIES = [query for query in ORDERED + UNORDERED if query and "dq_freshness" not in query]
QUERIES.append("SELECT latest FROM dq_freshness('services', served, INTERVAL 2 DAYS, as_of := '2030-01-01')")


def fill(con):
    loans = generate.loans(500)
    loans.loc[::7, "grade"] = loans.grade[::7].str.lower()
    con.from_df(loans).create("loans")
    con.from_df(generate.services(150).drop(columns="planted_column")).create("services")
    con.execute("CREATE TABLE late AS FROM loans WHERE late_payments > 0 AND grade = upper(grade)")


def train(con):
    dq.train(con, "card", dq.Scorecard(), "loans", target="defaulted", where="age / 2 > 11.2")
    loans = con.sql("FROM loans ORDER BY loan_id ASC").df()
    forest = make_pipeline(StandardScaler(), RandomForestClassifier(8, max_depth=5, random_state=0))
    dq.register(con, "forest", forest.fit(loans[["age", "amount"]], loans.defaulted), "loans")
    ratio = Written(lambda g: g.tanh(g.inputs["age"] / g.inputs["late_payments"] / 99))
    dq.train(con, "ratio", ratio, "loans", features=["age", "late_payments"])
    dq.train(con, "fit", dq.Bayes(), "services", target="speciality", features=["region", "patient_age"])
    dq.train(con, "odd", dq.Mismatch(trees=3), "services", features=["service_code", "billed", "paid"])


def comparable(results):
    """As the other process prints them, and sorted where no order is promised."""
    results = json.loads(json.dumps(results, default=str))
    return [
        sorted(rows, key=lambda row: [str(x) for x in row[:2]])
        if query in UNORDERED or RULES.search(query)
        else rows
        for query, rows in zip(QUERIES, results, strict=True)
    ]


def answers(con):
    return comparable([con.execute(query).fetchall() for query in QUERIES])


def assert_same(found, expected):
    for query, *pair in zip(QUERIES, found, expected, strict=True):
        assert_close(*pair, at=query)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    path = tmp_path_factory.mktemp("settings") / "built.duckdb"
    with dq.connect(path) as con:
        fill(con)
        train(con)
        return path, answers(con)


def setting(name):
    return f"SET {name} = '{SETTINGS[name]}'"


@pytest.mark.parametrize("name", SETTINGS)
def test_every_macro_and_model_under_each_setting(built, name):
    with duckdb.connect(built[0], read_only=True) as con:
        assert_same(answers(con.execute(setting(name))), built[1])


def test_the_fast_forms_under_all_the_settings(built):
    with dq.connect(built[0], read_only=True, engine="onnxruntime") as con:
        assert_same(answers(dq.enable(con.execute(";".join(map(setting, SETTINGS))))), built[1])


def test_duckdb_14_after_a_rewrite_and_after_a_publish(built, db, tmp_path):
    shutil.copy(built[0], db)
    with dq.connect(db) as con:
        con.execute("CREATE TABLE other AS SELECT 1")
    with dq.connect(db, read_only=True) as con:
        dq.publish(con, tmp_path / "snapshot.duckdb")
    for path, before in ((db, ()), (tmp_path / "snapshot.duckdb", [*map(setting, EVERY_CLIENT)])):
        assert_same(comparable(duckdb14(path, *before, *QUERIES)[len(before) :]), built[1])


def test_installing_and_training_under_all_the_settings_store_the_same(built, db):
    with duckdb.connect(db) as con:
        fill(con)
        con.execute(";".join(map(setting, SETTINGS)))
        current = "SELECT " + ", ".join(f"current_setting('{name}')" for name in SETTINGS)
        before = con.execute(current).fetchall()
        train(con)
        assert con.execute(current).fetchall() == before
        assert con.execute("RESET default_order; SELECT unnest([2, 1]) ORDER BY 1").fetchall() == [(1,), (2,)]
    with duckdb.connect(db) as con:
        assert_same(answers(con), built[1])


def test_every_function_that_takes_a_connection_runs_under_the_defaults():
    functions = {name: getattr(dq, name) for name in dq.__all__ if name.islower()}
    takers = {name for name, x in functions.items() if "con" in inspect.signature(x).parameters}
    assert {name for name in takers if not hasattr(functions[name], "__wrapped__")} == {"enable"}


def test_the_defaults_are_duckdbs_own():
    with duckdb.connect() as con:
        assert {
            name: con.sql(f"SELECT current_setting('{name}')::TEXT").fetchall()[0][0] for name in DEFAULTS
        } == DEFAULTS


def test_a_locked_setting_that_matters_is_an_error():
    with pytest.raises(dq.DqError, match="integer_division would change"):
        dq.connect(config={"integer_division": True, "lock_configuration": True})
    dq.connect(
        config={"integer_division": True, "allowed_configs": ["integer_division"], "lock_configuration": True}
    ).close()
    dq.connect(config={"lock_configuration": True}).close()


def test_stored_sql_spells_out_every_order(built):
    def unstated(node):
        if node.get("type") == "ORDER_DEFAULT" or node.get("null_order") == "ORDER_DEFAULT":
            found.append(name)
        if node.get("function_name") in ("list_sort", "array_sort") and len(node["arguments"]) < 3:
            found.append(name)

    found = []
    with duckdb.connect(built[0], read_only=True) as con:
        stored = """SELECT function_name, if(function_type = 'macro', 'SELECT ', '') || macro_definition
            FROM duckdb_functions() WHERE NOT internal
            UNION ALL SELECT view_name, regexp_replace(sql, '.*? AS ', '')
            FROM duckdb_views() WHERE NOT internal"""
        for name, text in con.execute(stored).fetchall():
            (tree,) = con.execute("SELECT json_serialize_sql(?)", [text]).fetchone()
            assert '"error":false' in tree, name
            json.loads(tree, object_hook=unstated)
    assert found == []


def test_columns_may_have_collations_of_their_own(db):
    with dq.connect(db) as con:
        con.execute("""
            CREATE TABLE t (id INT, a TEXT COLLATE nocase, b TEXT COLLATE noaccent, c TEXT, x INT, day DATE);
            INSERT INTO t
            SELECT i, ['x', 'X', 'y'][1 + i % 3], ['e', 'é', 'z', 'e'][1 + i % 4], 'k' || i % 5,
                hash(i) % 100, DATE '2026-01-01' + (i // 100)::INT
            FROM range(600) AS r (i)
        """)
        dq.scan(con, "t")
        dq.train(con, "odd", dq.Isolation(trees=2), "t")
        assert "6 batches" in str(dq.watch(con, "t", by="day"))
        assert con.sql("SELECT count(*) FROM odd_scored").fetchall() == [(600,)]
    roles = agreed_rows(db, "SELECT role FROM dq_profile('t') WHERE type = 'VARCHAR'")
    assert roles == [("code",)] * 3
