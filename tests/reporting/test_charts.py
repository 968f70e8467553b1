import math

from hypothesis import example, given
from hypothesis import strategies as st

from dq_plugin.reporting.charts import Axis, Plot


@given(st.lists(st.none() | st.sampled_from([math.nan, math.inf]) | st.floats(-1e300, 1e300)))
@example([0.3, 0.1 + 0.2])
@example([5e-324])
@example([1_000_000, 1_000_020])
def test_an_axis_covers_its_values_with_a_few_distinct_ticks(values):
    axis = Axis.covering("", values)
    slack = 1e-8 * (axis.high - axis.low)
    assert all(
        axis.low - slack <= x <= axis.high + slack for x in values if x is not None and math.isfinite(x)
    )
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 8


@given(st.integers(-(10**9), 4 * 10**9), st.floats(0, 9.5))
def test_a_time_axis_has_a_few_ticks_within_it(start, digits):
    axis = Axis.of_time(start, start + 10**digits)
    assert 1 <= len(axis.ticks) <= 13
    assert all(axis.low <= x <= axis.high for x in axis.ticks)


def test_a_missing_value_breaks_a_line():
    unit = Axis("", 0, 4, {})
    plot = Plot(unit, unit)
    plot.line([(0, 1), (1, 1), (2, None), (3, math.nan), (4, 1)], "first")
    plot.dots([(1, None)], "bad", "flagged")
    ((_, path),) = plot.marks
    assert (path.count("M"), path.count(","), plot.legend) == (2, 3, {})
