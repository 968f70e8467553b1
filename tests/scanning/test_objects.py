"""What a scan stores, and that any client gets the same from it."""

import datetime as dt
import tomllib

import duckdb
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dq_plugin as dq
from dq_plugin.db.quoting import identifier
from tests.scanning.claims import claims, dirty, flagged, scanned
from tests.support import duckdb14


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A folder with a closed database of the scanned dirty claims, and the checks of that scan."""
    folder = tmp_path_factory.mktemp("scan")
    with dq.connect(folder / "t.duckdb") as con:
        scanned(con, dirty()[0], checks=folder / "checks.toml")
    return folder


@pytest.fixture
def copy(stored, db):
    db.write_bytes((stored / "t.duckdb").read_bytes())
    with dq.connect(db) as con:
        yield con


def test_each_rules_query_returns_its_violations(copy):
    rules = copy.sql("SELECT query, violations FROM t_rules").fetchall()
    assert len(rules) > 40
    assert [len(copy.sql(query).fetchall()) for query, _ in rules] == [n for _, n in rules]


def test_the_checks_tolerate_todays_failures_and_no_more(stored, copy):
    checks = tomllib.loads((stored / "checks.toml").read_text())["checks"]
    assert {name: each.get("max_failures", 0) for name, each in checks.items()} == dict(
        copy.sql("SELECT rule, violations FROM t_rules").fetchall()
    )
    assert dq.audit(copy, stored / "checks.toml").passed
    copy.execute("UPDATE t SET discharged = admitted - 1 WHERE claim_id = 'C101000'")
    failed = [
        each.check_name for each in dq.audit(copy, stored / "checks.toml").results if each.status != "pass"
    ]
    assert failed == ["discharged_admitted_order"]


def test_a_checks_file_is_never_overwritten(stored, copy):
    with pytest.raises(dq.DqError, match="exists"):
        dq.scan(copy, "t", checks=stored / "checks.toml")


def test_a_check_whose_rule_has_gone_is_an_error(stored, copy):
    (query,) = copy.sql("SELECT query FROM t_rules WHERE rule = 'state_town_dependency'").fetchall()[0]
    dq.scan(copy, "t", exclude=["state"])
    with pytest.raises(duckdb.Error, match="no longer has this rule"):
        copy.sql(query).fetchall()


def test_repaired_has_the_suggestions_in_the_tables_own_order_and_types(copy):
    frame, expected = dirty()
    assert copy.sql("DESCRIBE t_repaired").fetchall() == copy.sql("DESCRIBE t").fetchall()
    before, after = (copy.sql(f"SELECT COLUMNS(*)::VARCHAR FROM {x}").fetchall() for x in ("t", "t_repaired"))
    changed = {
        (old[0], name): new or ""
        for old, row in zip(before, after, strict=True)
        for name, cell, new in zip(frame.columns, old, row, strict=True)
        if cell != new
    }
    wanted = {cell: each for cell, (_, each) in expected.items() if each is not None}
    assert changed == {cell: str(float(x)) if cell[1] == "billed" else x for cell, x in wanted.items()}


def test_a_suggestion_lapses_when_its_cell_changes(copy):
    copy.execute("UPDATE t SET town = 'Boise' WHERE claim_id = 'C100000'")
    assert copy.sql("SELECT town FROM t_repaired WHERE claim_id = 'C100000'").fetchall() == [("Boise",)]


def test_every_client_and_setting_gives_the_same(stored):
    queries = ("FROM t_check('t')", "FROM t_repaired", "SELECT claim_id FROM t_questions")
    odd = "SET default_collation = 'nocase'; SET default_order = 'DESC'; SET integer_division = true"
    with duckdb.connect(stored / "t.duckdb", read_only=True) as con:
        expected = [con.sql(each).fetchall() for each in queries]
        assert sorted(expected[0], key=str) == sorted(con.sql("FROM t_findings").fetchall(), key=str)
        con.execute(odd)
        assert [con.sql(each).fetchall() for each in queries] == expected
    as_text = [[[str(x) if isinstance(x, dt.date) else x for x in row] for row in rows] for rows in expected]
    assert duckdb14(stored / "t.duckdb", *queries) == as_text


def test_check_judges_a_few_new_rows_by_the_stored_rules(copy):
    copy.execute("CREATE TABLE new AS SELECT COLUMNS(*)::VARCHAR FROM t WHERE claim_id >= 'C101497'")
    assert flagged(copy, "t_check('new')") == {}
    copy.execute("UPDATE new SET born = '1950-01-01', quantity = '2.5' WHERE claim_id = 'C101497'")
    copy.execute("UPDATE new SET admitted = 'soon', status = 'lost' WHERE claim_id = 'C101498'")
    kinds = {cell: kind for cell, (kind, _) in flagged(copy, "t_check('new')").items()}
    assert kinds == {
        ("C101497", "born"): "dependency",
        ("C101497", "quantity"): "type",
        ("C101498", "admitted"): "type",
        ("C101498", "status"): "accepted values",
    }


def test_next_years_rows_bring_new_periods_and_longer_counters(con):
    def month_by_month(first, start):
        return (
            f"SELECT 'T' || (range + {first}) AS ticket_id, DATE '{start}' + (range % 170)::INT AS opened, "
            "year(opened) AS year, monthname(opened) AS month_name, 'Q' || quarter(opened) AS quarter, "
            "strftime(opened, '%Y-%m') AS period, strftime(opened, '%Y%m')::INT AS yyyymm, "
            "hash(range) % 999983 / 7 AS amount FROM range(600)"
        )

    con.execute(f"CREATE TABLE t AS {month_by_month(9300, '2025-01-01')}")
    con.execute(f"CREATE TABLE new AS {month_by_month(9900, '2025-10-01')}")
    assert dq.scan(con, "t").findings == 0
    assert flagged(con, "t_check('new')") == {}


def test_the_order_of_the_rows_plays_no_part(copy, con):
    scanned(con, dirty()[0].sample(frac=1, random_state=1))
    for part in ("findings", "rules", "questions"):
        assert con.sql(f"FROM t_{part}").fetchall() == copy.sql(f"FROM t_{part}").fetchall()


def test_a_table_larger_than_the_sample_is_checked_in_every_row(con, monkeypatch):
    monkeypatch.setattr("dq_plugin.scanning.table._MOST_ROWS", 700)
    monkeypatch.setattr("dq_plugin.scanning.table._LEAST_ROWS", 700)
    frame, expected = dirty()
    scanned(con, frame)
    assert {cell for cell in flagged(con) if cell[1]} == expected.keys()


def test_a_published_snapshot_has_the_scan(copy, tmp_path):
    dq.publish(copy, tmp_path / "snapshot.duckdb")
    queries = [f"SELECT count(*) FROM {each}" for each in ("t_findings", "t_repaired", "t_check('t')")]
    assert duckdb14(tmp_path / "snapshot.duckdb", *queries) == [
        [list(copy.sql(x).fetchall()[0])] for x in queries
    ]


def test_uninstall_takes_the_scan_and_leaves_the_table(copy):
    dq.uninstall(copy)
    assert copy.sql("SHOW TABLES").fetchall() == [("t",)]


def test_rows_are_numbered_before_they_are_picked(con):
    frame = claims(400)[["town", "status"]]
    frame.loc[300] = "Richmnod", "paid"
    scan = scanned(con, frame, where="status = 'paid'")
    assert (scan.key, scan.rows) == (None, (frame.status == "paid").sum())
    assert flagged(con) == {("301", "town"): ("spelling", "Richmond")}
    assert con.sql("FROM t_repaired").fetchall()[300] == ("Richmond", "paid")
    assert con.sql("SELECT town FROM t_questions WHERE dq_row = 301").fetchall() == [("Richmnod",)]


def test_a_view_that_may_reorder_is_numbered_by_its_values(con):
    frame = claims(400)[["town", "price"]]
    frame.loc[300, "town"] = "Richmnod"
    con.register("frame", frame)
    con.execute("CREATE TEMP VIEW v AS SELECT DISTINCT * FROM frame")
    assert dq.scan(con, "v").findings == 1
    assert con.sql(f"SELECT town FROM v_repaired WHERE price = {frame.price[300]}").fetchall() == [
        ("Richmond",)
    ]


def test_a_users_object_is_never_replaced(con):
    con.execute("CREATE TABLE t_rules AS SELECT 1 AS mine")
    with pytest.raises(dq.DqError, match='"t_rules" exists already'):
        scanned(con, claims(40))
    tables = [name for (name,) in con.sql("SHOW TABLES").fetchall()]
    assert tables == ["_dq_format", "dq_activations", "dq_models", "t", "t_rules"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": "status"}, '"status" is not a key'),
        ({"key": "claim"}, 'Did you mean "claim_id"'),
        ({"where": "false"}, "no rows that meet"),
        ({"name": "t"}, "is of"),
    ],
)
def test_bad_requests_are_refused(copy, options, message):
    copy.execute("CREATE VIEW v AS FROM t")
    with pytest.raises(dq.DqError, match=message):
        dq.scan(copy, "v", **options)


_CELLS = {
    "VARCHAR": st.sampled_from(
        ["", " ", "a'b", "N/A", "12", "1,5", "3 kg", "01/02/03", "$x {}", "\0", "É", "Z9"]
    ),
    "DOUBLE": st.floats(),
    "HUGEINT": st.integers(-(2**100), 2**100),
    "TINYINT": st.integers(-128, 127),
    "DATE": st.sampled_from(
        ["infinity", "0001-01-01", "2024-02-29", "2024-03-01", "9999-12-31", "2001-01-01"]
    ),
    "TIMESTAMPTZ": st.datetimes().map(str),
    "BOOLEAN": st.booleans(),
    "INTEGER[]": st.just("[1, 2]"),
    "TIME": st.times().map(str),
}
_NAMES = [
    "key",
    "value",
    "a b",
    'x"y',
    "cell",
    "select",
    "t",
    "rule",
    "Amount",
    "amount_2",
    "$id",
    "{}",
    "tbl",
]


@settings(max_examples=12)
@given(st.data())
def test_any_table_can_be_scanned(data):
    names = data.draw(st.lists(st.sampled_from(_NAMES), min_size=1, max_size=6, unique=True))
    types = [data.draw(st.sampled_from(list(_CELLS))) for _ in names]
    pool = data.draw(st.lists(st.tuples(*(st.none() | _CELLS[x] for x in types)), min_size=1, max_size=12))
    n = data.draw(st.sampled_from([1, 3, 80, 300]))
    frame = pd.DataFrame(
        {i: [pool[k * (k + i) // (i + 1) % len(pool)][i] for k in range(n)] for i in range(len(names))},
        dtype=object,
    )
    with dq.connect() as con:
        columns = ", ".join(f"{identifier(x)} {y}" for x, y in zip(names, types, strict=True))
        con.execute(f'CREATE TABLE "a t" ({columns})')
        con.register("frame", frame.map(lambda x: None if x is None else str(x)).astype("string"))
        con.execute('INSERT INTO "a t" FROM frame')
        assert str(dq.scan(con, "a t"))
        findings = con.sql('FROM "a t_findings"').fetchall()
        assert sorted(con.sql("""FROM "a t_check"('"a t"')""").fetchall(), key=str) == sorted(
            findings, key=str
        )
        assert con.sql('SELECT count(*), count(COLUMNS(*)) FROM "a t_repaired"').fetchall()[0][0] == n
