import math

import duckdb
import numpy as np
import pytest
from scipy.stats import chi2, entropy

from tests.statistics.references import create, records, woe


def psi(con, reference, current):
    create(con, "before", x=reference)
    create(con, "after", x=current)
    return records(con, "FROM dq_psi(before, after, x)")


def test_psi_of_numbers_is_the_symmetric_divergence_over_the_reference_deciles(con):
    rng = np.random.default_rng(0)
    reference, current = rng.normal(size=1000), rng.normal(0.3, 1.2, 700)
    shares = np.histogram(current, [-np.inf, *np.sort(reference)[100::100], np.inf])[0] / 700
    found = psi(con, reference, current)
    assert [row["reference_share"] for row in found] == [0.1] * 10
    assert [row["current_share"] for row in found] == pytest.approx(shares)
    tenths = np.full(10, 0.1)
    assert sum(row["psi"] for row in found) == pytest.approx(
        entropy(shares, tenths) + entropy(tenths, shares)
    )


@pytest.mark.parametrize(
    "levels", [("a", "b", "c"), (1, 2, 3), (1, 3, 2), ("a", "b", None), (1.0, 2.0, math.nan)]
)
def test_a_new_level_counts(con, levels):
    a, b, new = levels
    found = psi(con, [a, b] * 50, [a, b, new, new] * 25)
    shares = sorted((row["reference_share"], row["current_share"]) for row in found)
    assert shares == [(0, 0.5), (0.5, 0.25), (0.5, 0.25)]
    assert sum(row["psi"] for row in found) == pytest.approx(
        sum(iv for _, iv in woe([50, 50, 0], [25, 25, 50]))
    )


def test_a_constant_that_starts_to_vary_has_shifted(con):
    found = psi(con, [0.0] * 100, np.linspace(-1, 1, 100))
    assert [row["current_n"] for row in found] == [50, 0, 50]
    assert sum(row["psi"] for row in found) > 1


def test_the_same_rows_have_no_shift(con):
    values = [None, math.inf, -math.inf, *range(50)]
    assert {row["psi"] for row in psi(con, values, values)} == {0.0}


def test_an_empty_table_has_no_psi(con):
    create(con, x=[1, 2])
    assert (
        con.sql("WITH nothing AS (FROM t LIMIT 0) SELECT psi FROM dq_psi(t, nothing, x)").fetchall()
        == [(None,)] * 2
    )


def total(rows):
    return sum(row["psi"] for row in rows)


def test_a_bin_that_a_small_table_lacks_by_chance_counts_for_nothing(con):
    rare = [f"rare {i}" for i in range(15)]
    found = psi(con, ["a", "b"] * 20_000 + rare, ["a", "b"] * 20)
    assert [row["psi"] for row in found if row["bin"] in rare] == [0] * 15
    assert total(psi(con, ["a", "b"] * 20, ["a", "b"] * 20_000 + rare)) < 1e-6


def test_a_long_list_of_codes_is_stable_until_its_codes_change(con):
    rng = np.random.default_rng(0)
    before, after = ([f"{code:05}" for code in rng.integers(0, 4000, n)] for n in (5000, 800))
    assert total(psi(con, before, after)) < 0.02
    assert total(psi(con, before, before)) == 0
    found = psi(con, before, [code.lstrip("0") for code in after])
    assert total(found) > 1
    assert [row["bin"] for row in found] == ["(other)", "(unseen)"]
    assert sum(row["current_n"] for row in found) == 800
    found = psi(con, before, after + ["99999"] * 200)
    assert [(row["bin"], row["current_n"]) for row in found] == [("99999", 200), ("(other)", 800)]


def test_the_tail_of_chi_squared_is_scipys(con):
    for freedom in (1, 2, 3, 9, 10, 51, 200):
        for x in (0.01, freedom, 3 * freedom + 20, 1500):
            (found,) = con.execute("SELECT _dq_chi_square_tail(?, ?)", [float(x), freedom]).fetchone()
            assert found == pytest.approx(chi2.sf(x, freedom), rel=1e-8, abs=1e-300)


def test_dates_are_cut_like_numbers(con):
    con.execute("CREATE TABLE t AS SELECT DATE '2000-01-01' + i::INT AS day, i FROM range(3000) r(i)")
    con.execute("CREATE VIEW early AS FROM t WHERE i < 1500")
    dates, numbers = (records(con, f"FROM dq_psi('t', 'early', {column})") for column in ("day", "i"))
    assert [row["psi"] for row in dates] == [row["psi"] for row in numbers]
    assert [row["bin"] for row in dates[:2]] == ["[-inf, 2000-10-27)", "[2000-10-27, 2001-08-23)"]


def test_the_same_numbers_in_another_type_have_no_shift_unless_it_is_text(con):
    con.execute("CREATE TABLE t AS SELECT (i % 30) / 100 AS x FROM range(300) r(i)")
    compare = "WITH o AS (SELECT x::{} AS x FROM t) SELECT sum(psi) FROM dq_psi('t', 'o', x)"
    assert [con.sql(compare.format(kind)).fetchall() for kind in ("FLOAT", "DECIMAL(4, 2)")] == [[(0,)]] * 2
    with pytest.raises(duckdb.Error, match="categories in one table and numbers in the other"):
        con.sql(compare.format("VARCHAR")).fetchall()
