-- Gini and ROC AUC of a score, where higher means riskier. gini = 2 * auc - 1, exactly, with ties
-- counting half. With one class only, both are NULL.
-- Rows with a NULL target or weight, or a NULL or NaN score, are counted in skipped. n and bads count
-- the other rows, whatever their weights. NULL is a segment like any other.
-- Columns: segment, n, bads, skipped, auc, gini.
-- Example: FROM dq_gini(loans, defaulted, -income, segment := split);
CREATE OR REPLACE MACRO dq_gini(tbl, target, score, segment := NULL, weight := 1) AS TABLE
WITH _dq_read AS (
    SELECT
        _dq_column(segment) AS _dq_segment,
        _dq_outcome(target) AS _dq_bad,
        _dq_number(score) AS _dq_score,
        _dq_weighing(weight)::DOUBLE AS _dq_w
    FROM query_table(tbl)
),
_dq_counts AS (
    SELECT
        _dq_segment,
        CASE WHEN _dq_bad IS NOT NULL AND _dq_w IS NOT NULL THEN _dq_known(_dq_score) END AS _dq_value,
        count(*) AS _dq_rows,
        count(*) FILTER (_dq_bad) AS _dq_bad_rows,
        sum(_dq_w * (NOT _dq_bad)::INT) AS _dq_goods,
        sum(_dq_w * _dq_bad::INT) AS _dq_bads
    FROM _dq_read
    GROUP BY ALL
),
_dq_ranked AS (
    SELECT *, _dq_value IS NOT NULL AS _dq_used, sum(_dq_goods) OVER (PARTITION BY _dq_segment ORDER BY _dq_value NULLS LAST ROWS UNBOUNDED PRECEDING) - _dq_goods / 2 AS _dq_below
    FROM _dq_counts
)
SELECT
    _dq_segment AS segment,
    coalesce(sum(_dq_rows) FILTER (_dq_used), 0)::BIGINT AS n,
    coalesce(sum(_dq_bad_rows) FILTER (_dq_used), 0)::BIGINT AS bads,
    coalesce(sum(_dq_rows) FILTER (NOT _dq_used), 0)::BIGINT AS skipped,
    sum(_dq_bads * _dq_below) FILTER (_dq_used) / nullif(sum(_dq_bads) FILTER (_dq_used) * sum(_dq_goods) FILTER (_dq_used), 0) AS auc,
    2 * auc - 1 AS gini
FROM _dq_ranked
GROUP BY _dq_segment
ORDER BY _dq_segment NULLS LAST;
