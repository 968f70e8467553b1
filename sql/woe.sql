-- A bin's share of one class. A bin that lacks a class gets half a row added to both of its counts.
CREATE OR REPLACE MACRO _dq_share(_dq_own, _dq_other, _dq_all, _dq_row) AS
(_dq_own::DOUBLE + CASE WHEN _dq_own = 0 OR _dq_other = 0 THEN 0.5e0 * _dq_row ELSE 0 END) / nullif(_dq_all, 0);

-- A bin's {woe, iv} from its counts, the totals, and the weight of one row. An empty bin is no evidence.
CREATE OR REPLACE MACRO _dq_evidence(_dq_g, _dq_b, _dq_all_g, _dq_all_b, _dq_row) AS
list_transform(
    [[
        _dq_share(_dq_g, _dq_b, _dq_all_g, _dq_row),
        _dq_share(_dq_b, _dq_g, _dq_all_b, _dq_row),
        sign(_dq_g + _dq_b)
    ]],
    lambda _dq_s: {
        'woe': _dq_s[3] * ln(_dq_s[1] / _dq_s[2]) + 0,
        'iv': _dq_s[3] * (_dq_s[1] - _dq_s[2]) * ln(_dq_s[1] / _dq_s[2])
    }
)[1];

-- Goods and bads for each distinct value. _dq_rows counts the rows behind them.
CREATE OR REPLACE MACRO _dq_value_counts(_dq_table, _dq_target, _dq_input, _dq_weight) AS TABLE
WITH _dq_read AS (
    SELECT _dq_outcome(_dq_target) AS _dq_bad, _dq_input AS _dq_raw, _dq_weighing(_dq_weight) AS _dq_w
    FROM query_table(_dq_table)
)
SELECT
    _dq_exact(_dq_known(_dq_raw)) AS _dq_value,
    sum(CASE WHEN _dq_bad THEN 0 ELSE _dq_w END) AS _dq_goods,
    sum(CASE WHEN _dq_bad THEN _dq_w ELSE 0 END) AS _dq_bads,
    count(*) AS _dq_rows
FROM _dq_read
WHERE _dq_bad IS NOT NULL AND _dq_w > 0
GROUP BY ALL;

-- Add the public columns of a WOE table to counts per bin.
CREATE OR REPLACE MACRO _dq_woe_table(_dq_table) AS TABLE
SELECT
    *,
    _dq_goods + _dq_bads AS n,
    _dq_goods AS goods,
    _dq_bads AS bads,
    _dq_bads::DOUBLE / nullif(_dq_goods + _dq_bads, 0) AS bad_rate,
    unnest(_dq_evidence(_dq_goods, _dq_bads, _dq_all_goods, _dq_all_bads, least(1, _dq_mean_weight)))
FROM query_table(_dq_table), (
    SELECT
        sum(_dq_goods) AS _dq_all_goods,
        sum(_dq_bads) AS _dq_all_bads,
        sum(_dq_goods + _dq_bads)::DOUBLE / sum(_dq_rows) AS _dq_mean_weight
    FROM query_table(_dq_table)
);

-- Returns the weight of evidence and information value of each value of a feature. woe = ln(share of all goods / share
-- of all bads), so higher is safer. NULL and NaN share a bin. Rows with a NULL target or weight are left out. With only
-- one class, woe and iv are NULL.
-- In a bin with no goods or no bads, 0.5 is added to both counts when the shares are computed. A weight of 3 counts as
-- three rows. If the mean weight is below 1, the 0.5 is scaled down by it.
-- Columns: bin, n, goods, bads, bad_rate, woe, iv.
-- Example: FROM dq_woe('loans', defaulted, purpose);
CREATE OR REPLACE MACRO dq_woe(tbl, target, feature, weight := NULL) AS TABLE
WITH _dq_counts AS MATERIALIZED (FROM _dq_value_counts(tbl, target, _dq_column(feature), weight))
SELECT _dq_value AS bin, n, goods, bads, bad_rate, woe, iv
FROM _dq_woe_table('_dq_counts')
ORDER BY _dq_value ASC NULLS LAST;

-- Returns the weight of evidence and information value of the intervals [lower, upper) of a number. The edges are
-- `cuts` if given, and otherwise at most `bins` intervals have about equal weight. Equal values stay together.
-- Infinities fall in the outer intervals. NULL and NaN share a last row, whose bin is NULL. An empty interval has woe
-- 0. Everything else is as in dq_woe.
-- Columns: bin, lower, upper, n, goods, bads, bad_rate, woe, iv.
-- Example: FROM dq_woe_binned('loans', defaulted, income, bins := 5);
CREATE OR REPLACE MACRO dq_woe_binned(tbl, target, feature, bins := 10, cuts := NULL, weight := NULL) AS TABLE
WITH _dq_values AS MATERIALIZED (
    SELECT *, 0 AS _dq_feature, _dq_goods + _dq_bads AS _dq_mass
    FROM _dq_value_counts(tbl, target, CASE WHEN _dq_number(feature) IS NOT NULL THEN _dq_as_written(feature) END, weight)
),
_dq_ranges AS MATERIALIZED (FROM _dq_intervals('_dq_values', bins, cuts)),
_dq_counts AS MATERIALIZED (
    SELECT
        _dq_lower,
        _dq_upper,
        coalesce(sum(_dq_goods), 0) AS _dq_goods,
        coalesce(sum(_dq_bads), 0) AS _dq_bads,
        sum(_dq_rows) AS _dq_rows
    FROM _dq_values FULL JOIN _dq_ranges
        ON _dq_values._dq_feature = _dq_ranges._dq_feature AND _dq_within(_dq_value, _dq_lower, _dq_upper)
    GROUP BY _dq_lower, _dq_upper
)
SELECT
    _dq_interval_label(_dq_lower, _dq_upper) AS bin, _dq_lower AS lower, _dq_upper AS upper,
    n, goods, bads, bad_rate, woe, iv
FROM _dq_woe_table('_dq_counts')
ORDER BY _dq_lower ASC NULLS LAST;
