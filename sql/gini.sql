-- Gini and ROC AUC of a score, where higher means riskier. gini = 2 * auc - 1, exactly, with ties
-- counting half. With one class only, both are NULL.
-- Rows with a NULL target or weight, or a NULL or NaN score, are counted in skipped. n and bads count
-- the other rows, whatever their weights. NULL is a segment like any other.
-- Columns: segment, n, bads, skipped, auc, gini.
-- Example: FROM dq_gini(loans, defaulted, -income, segment := split);
CREATE OR REPLACE MACRO dq_gini(tbl, target, score, segment := NULL, weight := NULL) AS TABLE
WITH _dq_read AS NOT MATERIALIZED (FROM _dq_scores(tbl, target, score, segment, weight)),
-- Grouping is ten times faster than sorting when scores repeat, and five times slower when they don't.
-- The first rows give an estimate of the distinct scores (Chao's), which picks the way. Both are exact.
_dq_glance AS (
    SELECT count(*) AS _dq_seen, bool_and(_dq_plain) AS _dq_plain
    FROM (
        SELECT _dq_number(score) AS _dq_value, typeof(weight) = '"NULL"' AS _dq_plain
        FROM query_table(tbl)
        LIMIT 8192
    )
    GROUP BY _dq_value
),
_dq_choice AS MATERIALIZED (
    SELECT coalesce(
        bool_and(_dq_plain) AND count_if(_dq_seen = 1) ** 2 / (2 * count_if(_dq_seen = 2) + 2) > 500000, false
    ) AS _dq_sort
    FROM _dq_glance
),
_dq_to_group AS (FROM _dq_read, (FROM _dq_choice WHERE NOT _dq_sort)),
_dq_grouped AS (
    SELECT
        _dq_segment,
        _dq_value IS NOT NULL AS _dq_used,
        sum(_dq_rows) AS _dq_n,
        sum(_dq_bad_rows) AS _dq_n_bad,
        sum(_dq_bads * (_dq_goods_to - _dq_goods / 2)) / nullif(sum(_dq_bads) * sum(_dq_goods), 0) AS _dq_auc
    FROM _dq_score_totals('_dq_to_group')
    GROUP BY ALL
),
_dq_ranked AS (
    SELECT *, rank() OVER _dq_rising AS _dq_first, cume_dist() OVER _dq_rising AS _dq_last
    FROM _dq_read, (FROM _dq_choice WHERE _dq_sort)
    WINDOW _dq_rising AS (PARTITION BY _dq_segment ORDER BY _dq_value NULLS LAST)
),
_dq_rank_sums AS (
    SELECT
        _dq_segment,
        _dq_value IS NOT NULL AS _dq_used,
        count(*) AS _dq_n,
        count_if(_dq_bad) AS _dq_n_bad,
        sum(_dq_first * _dq_bad::BIGINT) AS _dq_firsts,
        round(fsum(_dq_last * _dq_bad::DOUBLE) * sum(count(*)) OVER (PARTITION BY _dq_segment)) AS _dq_lasts
    FROM _dq_ranked
    GROUP BY 1, 2
),
_dq_either AS (
    FROM _dq_grouped
    UNION ALL
    -- Mann and Whitney's U, from the mean of the first and last rank of each tie.
    SELECT
        _dq_segment, _dq_used, _dq_n, _dq_n_bad,
        (_dq_firsts + _dq_lasts - _dq_n_bad * (_dq_n_bad + 1)) / nullif(2 * _dq_n_bad * (_dq_n - _dq_n_bad), 0)
    FROM _dq_rank_sums
)
SELECT
    _dq_segment AS segment,
    coalesce(sum(_dq_n) FILTER (_dq_used), 0)::BIGINT AS n,
    coalesce(sum(_dq_n_bad) FILTER (_dq_used), 0)::BIGINT AS bads,
    coalesce(sum(_dq_n) FILTER (NOT _dq_used), 0)::BIGINT AS skipped,
    any_value(_dq_auc) FILTER (_dq_used) AS auc,
    2 * auc - 1 AS gini
FROM _dq_either
GROUP BY _dq_segment
ORDER BY _dq_segment NULLS LAST;
