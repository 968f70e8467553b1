"""A variable means what the same constant would mean in the query."""

from datetime import datetime

import pytest

from dq_plugin.auditing.scripts import run_script
from dq_plugin.db.errors import SettingError


@pytest.mark.parametrize(
    ("query", "value", "failures"),
    [
        ("FROM t WHERE id > $v", "97.5", 3),
        ("FROM t WHERE id > $v", 97.5, 3),
        ("FROM t WHERE id IN (1, $v)", "2.4", 1),
        ("FROM t WHERE id * $v > 49", "5e-1", 2),
        ("FROM t WHERE cents BETWEEN 0 AND $v", "0.015", 1),
        ("FROM (SELECT id >= $v AS big FROM t) WHERE big", "99.2", 1),
        ("SELECT id > $v FROM t GROUP BY id > $v", "99.6", 2),
        ("FROM dq_range('t', id, high := $v)", "99.5", 1),
        ("FROM t WHERE day < $v", "2026-01-02 06:00", 1),
        ("FROM t WHERE day < $v", datetime(2026, 1, 2, 6), 1),
        ("FROM t WHERE day < $v", "2026-01-04", 2),
        ("FROM t WHERE code = $v", "039", 1),
        ("FROM t WHERE code IN ($v, 'x')", "2.10", 1),
        ("FROM t WHERE code = $v AND id < $v", "2.10", 1),
        ("FROM dq_accepted_values('t', code, [$v, 'V1'])", "2.10", 2),
    ],
)
def test_a_variable_is_not_rounded_and_a_code_stays_text(claims, judge, query, value, failures):
    claims.execute("""
        CREATE TABLE t AS SELECT id, (id / 100)::DECIMAL(5, 2) AS cents, DATE '2026-01-01' + id::INT AS day,
            coalesce(['2.1', '2.10', '039'][id], 'V1') AS code
        FROM claims
    """)
    result = judge(query, vars={"v": value})
    assert (result.failures, result.message) == (failures, None)


@pytest.mark.parametrize("value", [None, float("nan"), "NaN"])
def test_null_and_nan_are_no_values(judge, value):
    with pytest.raises(SettingError, match="Give it a value"):
        judge("FROM claims WHERE id > $v", vars={"v": value})


def test_a_number_that_a_double_would_round_keeps_its_digits_or_is_refused(con):
    long = "12345678901234567890.123"
    assert str(run_script(con, "SELECT $b", {"b": long}).fetchall()[0][0]) == long
    with pytest.raises(SettingError, match="No type holds"):
        run_script(con, "SELECT $b", {"b": long + "4" * 20})
