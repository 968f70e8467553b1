import math

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dq_plugin.db.intervals import interval_labels, interval_sql
from dq_plugin.training.bins import equal_cuts


def test_cuts_start_bins_of_equal_weight(con):
    x = np.arange(12.0)
    columns = [x, x, np.array([np.nan, np.inf]), x[:0], np.array([5, 7, 7, np.nan])]
    weights = [np.ones(12), np.r_[11, np.ones(11)], np.ones(2), np.ones(0), np.ones(4)]
    assert equal_cuts(con, columns, 2, weights) == [[6], [1], [], [], [7]]


@pytest.mark.parametrize("values", ["hash(i) % 1000 / 8", "greatest(i % 50, 30)", "i % 3 * 1e20"])
def test_arrays_tables_and_psi_are_cut_and_labelled_alike(con, values):
    con.execute(f"CREATE TABLE t AS SELECT ({values})::DOUBLE AS x FROM range(500) r(i)")
    (cuts,) = equal_cuts(con, [con.sql("FROM t").fetchnumpy()["x"]], 10)
    assert con.sql("FROM dq_psi('t', 't', x)").df()["bin"].tolist() == interval_labels(cuts)


@settings(max_examples=15)
@given(st.sets(st.floats(allow_nan=False, allow_infinity=False), max_size=80).map(sorted))
def test_sql_finds_the_interval_that_a_binary_search_does(cuts):
    values = [-math.inf, math.inf, *cuts, *(math.nextafter(cut, -math.inf) for cut in cuts)]
    with duckdb.connect() as con:
        found = con.execute(
            f"SELECT {interval_sql('x', cuts, '-1')} FROM unnest(?::DOUBLE[] || ['nan'::DOUBLE, NULL]) v(x)",
            [values],
        ).fetchall()
    assert [each for (each,) in found] == [*np.searchsorted(cuts, values, side="right"), -1, -1]
