"""dq_duplicates, dq_overlaps and dq_check_digit, against their definitions and python-stdnum."""

import random
import string
from datetime import date, timedelta

import duckdb
import pytest
from stdnum import ean, isbn, issn, luhn
from stdnum.iso7064 import mod_97_10

import dq_plugin as dq
from tests.support import duckdb14

# The columns are named like the macros' parameters.
STAYS = """
CREATE TABLE stays AS FROM (VALUES
    (1, 'a', DATE '2026-01-01', TIMESTAMP '2026-01-05 14:00', '79927398713', 1234567893),
    (2, 'a', DATE '2026-01-05', TIMESTAMP '2026-01-09 09:00', '7992-7398 713', 1234567890),
    (3, 'A', DATE '2026-01-02', NULL, '79927398710', -1234567893),
    (4, 'A', DATE '2027-01-02', 'infinity', '', NULL),
    (5, NULL, DATE '2026-01-01', TIMESTAMP '2026-01-05', NULL, NULL),
    (6, NULL, DATE '2026-01-01', TIMESTAMP '2026-01-05', 'n/a', NULL)
) AS rows (id, entity, day, ended, scheme, cols);
CREATE TABLE zoned AS SELECT id, entity, day::TIMESTAMPTZ AS day, ended::TIMESTAMPTZ AS ended FROM stays;
CREATE TABLE coarse AS SELECT id, entity COLLATE nocase AS entity, day::TIMESTAMP_S AS day FROM stays;
"""
OFFENDERS = {
    "dq_duplicates('stays', entity)": [1, 2, 3, 4, 5, 6],
    "dq_duplicates('stays', (entity, cols))": [5, 6],
    "dq_duplicates('stays', COLUMNS(* EXCLUDE (id, scheme)))": [5, 6],
    "dq_duplicates('stays', [day, ended])": [5, 6],
    "dq_duplicates('stays', entity, day := day, within := '4 days')": [1, 2, 5, 6],
    "dq_duplicates('zoned', entity, day := day, within := INTERVAL 3 DAYS)": [5, 6],
    "dq_duplicates('coarse', entity, day := day, within := INTERVAL 1 DAY)": [1, 3, 5, 6],
    "dq_overlaps('stays', entity, day, ended)": [3, 4],
    "dq_overlaps('zoned', entity, day, ended)": [1, 2, 3, 4],
    "dq_overlaps('stays', (lower(entity), id > 0), day, ended)": [1, 2, 3, 4],
    "dq_check_digit('stays', scheme, 'luhn')": [3, 4, 6],
    "dq_check_digit('stays', cols, 'NPI')": [2, 3],
    "dq_check_digit('stays', cols::DOUBLE, 'npi')": [2, 3],
    "dq_check_digit('stays', (scheme, id * 0 + 18), 'luhn')": [3, 4, 6],
    "dq_check_digit('stays', 36000291452 + id - 1, 'ean')": [2, 3, 4, 5, 6],
    "dq_check_digit('stays', 'gb8' || id || ' WEST 1234 5698 7654 32', 'iban')": [1, 3, 4, 5, 6],
}


@pytest.fixture(scope="module")
def stays():
    with dq.connect() as con:
        con.execute(STAYS)
        yield con


def ids(con, rule):
    return [i for (i,) in con.execute(f"SELECT id FROM {rule} ORDER BY id").fetchall()]


def test_each_rule_here_and_in_an_old_client(db):
    with dq.connect(db) as con:
        con.execute(STAYS)
        con.execute("SET disable_timestamptz_casts = true; SET default_collation = nocase")
        found = {rule: ids(con, rule) for rule in OFFENDERS}
        assert found == OFFENDERS
        whole = con.sql("FROM stays")
        for rule in ("dq_duplicates('stays', id)", "dq_overlaps('stays', id, day, ended)"):
            assert con.sql(f"FROM {rule}").description == whole.description
    old = duckdb14(db, *(f"SELECT id FROM {rule} ORDER BY id" for rule in OFFENDERS))
    assert {rule: [i for (i,) in rows] for rule, rows in zip(OFFENDERS, old, strict=True)} == OFFENDERS


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("dq_duplicates('stays', ('entity', 'day'))", "text constant"),
        ("dq_duplicates('stays', entity, day := 'day', within := '1 day')", "text constant"),
        ("dq_duplicates('stays', entity, day := day)", "together"),
        ("dq_duplicates('stays', entity, within := '1 day')", "together"),
        ("dq_duplicates('stays', entity, day := day, within := 3)", "must be an interval"),
        ("dq_duplicates('stays', entity, day := day, within := '-1 day')", "must be an interval"),
        ("dq_duplicates('stays', entity, day := scheme, within := '1 day')", "scheme is VARCHAR, not a date"),
        ("dq_overlaps('stays', 'entity', day, ended)", "text constant"),
        ("dq_overlaps('stays', entity, day, cols) WHERE id > 5", "cols is INTEGER, not a date"),
        ("dq_overlaps('stays', entity, day, NULL)", "needs a column"),
        ("dq_overlaps('stays', entity, day, ended::TIMESTAMPTZ)", "time zone"),
        ("dq_check_digit('stays', 'cols', 'npi')", "text constant"),
        ("dq_check_digit('stays', cols, 'visa')", "'luhn', 'npi'"),
        ("dq_check_digit('stays', cols, NULL)", "'luhn', 'npi'"),
    ],
)
def test_misuse_is_an_error(stays, rule, message):
    with pytest.raises(duckdb.InvalidInputException, match=message):
        stays.execute(f"FROM {rule}").fetchall()


def test_duplicates_and_overlaps_agree_with_a_comparison_of_all_pairs(stays):
    draw = random.Random(0)
    days = [None, *(date(2026, 1, 1) + timedelta(n) for n in range(7))]
    rows = [(i, draw.choice([None, *range(150)]), draw.choice(days), draw.choice(days)) for i in range(700)]
    stays.execute("CREATE TABLE t (id INTEGER, who INTEGER, a DATE, b DATE)")
    stays.execute(
        "INSERT INTO t SELECT unnest(?), unnest(?), unnest(?), unnest(?)",
        list(map(list, zip(*rows, strict=True))),
    )
    pairs = [(x, y) for x in rows for y in rows if x[0] != y[0] and x[1] == y[1]]

    def is_period(row):
        return row[1] is not None and row[2] and row[2] <= (row[3] or date.max)

    definitions = {
        "dq_duplicates('t', (who, b))": lambda x, y: x[3] == y[3],
        "dq_duplicates('t', who, day := a, within := INTERVAL 1 DAY)": lambda x, y: (
            x[2] and y[2] and abs(x[2] - y[2]).days <= 1
        ),
        "dq_overlaps('t', who, a, b)": lambda x, y: (
            is_period(x) and is_period(y) and x[2] < (y[3] or date.max) and y[2] < (x[3] or date.max)
        ),
    }
    for rule, holds in definitions.items():
        assert ids(stays, rule) == sorted({x[0] for x, y in pairs if holds(x, y)}), rule


def test_check_digits_agree_with_stdnum(stays):
    draw = random.Random(0)

    def digits(*lengths, alphabet=string.digits):
        return "".join(draw.choices(alphabet, k=draw.choice(lengths)))

    schemes = {
        "luhn": (
            lambda: digits(*range(2, 40), alphabet=draw.choice([string.digits, "99998"])),
            luhn.is_valid,
        ),
        "npi": (lambda: digits(9, 10, 10), lambda x: len(x) == 10 and luhn.is_valid("80840" + x)),
        "ean": (lambda: digits(*range(7, 18)), ean.is_valid),
        "isbn10": (lambda: digits(9) + draw.choice("0123456789Xx"), isbn.is_valid),
        "issn": (lambda: digits(6, 7, 7) + draw.choice("0123456789X"), issn.is_valid),
        "iban": (
            lambda: "GB" + digits(2) + digits(11, 18, 30, alphabet=string.digits + string.ascii_uppercase),
            lambda x: mod_97_10.is_valid(x[4:] + x[:4]),
        ),
    }
    for scheme, (make, is_valid) in schemes.items():
        codes = [make() for _ in range(1500)]
        query = f"SELECT _dq_check_digit_ok(code, '{scheme}') FROM (SELECT unnest(?) AS code)"
        found = [ok for (ok,) in stays.execute(query, [[*codes, None, "", "é" * 20]]).fetchall()]
        assert any(found), scheme
        assert found == [*map(is_valid, codes), None, False, False], scheme
