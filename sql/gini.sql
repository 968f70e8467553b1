-- Returns the Gini and ROC AUC of a score in which higher means riskier. gini = 2 * auc - 1. Both are exact, and ties
-- count half. With only one class, both are NULL.
-- Rows with a NULL target or weight, or a NULL or NaN score, are counted in skipped. n and bads count the other rows,
-- without weights. NULL counts as a segment.
-- Columns: segment, n, bads, skipped, auc, gini.
-- Example: FROM dq_gini('loans', defaulted, -income, segment := split);
CREATE OR REPLACE MACRO dq_gini(tbl, target, score, segment := NULL, weight := NULL) AS TABLE
-- Grouping is ten times faster than sorting when scores repeat, and five times slower when they don't.
-- The first rows give an estimate of the distinct scores (Chao's), which picks the way. Each is exact.
-- Each way reads the table itself: a shared CTE would be copied, as a stored macro forgets NOT MATERIALIZED.
WITH _dq_glance AS (
    SELECT _dq_weighted, _dq_segmented, count(*) AS _dq_seen
    FROM (
        SELECT
            _dq_number(score) AS _dq_value,
            typeof(weight) <> '"NULL"' AS _dq_weighted,
            typeof(segment) <> '"NULL"' AS _dq_segmented
        FROM query_table(tbl)
        LIMIT 8192
    )
    GROUP BY _dq_weighted, _dq_segmented, _dq_value
),
_dq_choice AS MATERIALIZED (
    SELECT CASE
        WHEN bool_or(_dq_weighted) THEN 'weigh'
        WHEN count_if(_dq_seen = 1) ** 2 / (2 * count_if(_dq_seen = 2) + 2) > 500000
            THEN CASE WHEN bool_or(_dq_segmented) THEN 'sort segments' ELSE 'sort' END
        ELSE 'group'
    END AS _dq_way
    FROM _dq_glance
),
-- Without weights, three counts are all the work that each row needs.
_dq_tallies AS MATERIALIZED (
    SELECT
        _dq_segment,
        _dq_score,
        count(*) AS _dq_rows,
        count(_dq_bad) AS _dq_n,
        coalesce(count_if(_dq_bad), 0)::BIGINT AS _dq_n_bad
    FROM _dq_scores(tbl, target, score, segment, weight)
    SEMI JOIN (FROM _dq_choice WHERE _dq_way = 'group') ON true
    GROUP BY ALL
),
_dq_to_weigh AS (
    FROM _dq_scores(tbl, target, score, segment, weight) SEMI JOIN (FROM _dq_choice WHERE _dq_way = 'weigh') ON true
),
_dq_counts AS (
    SELECT * EXCLUDE (_dq_good_squares, _dq_bad_squares) FROM _dq_score_counts('_dq_to_weigh')
    UNION ALL
    SELECT _dq_segment, _dq_known(_dq_score), _dq_n, _dq_n_bad, _dq_n - _dq_n_bad, _dq_n_bad FROM _dq_tallies
    UNION ALL
    SELECT _dq_segment, NULL, _dq_rows - _dq_n, 0, 0, 0 FROM _dq_tallies WHERE _dq_rows > _dq_n
),
_dq_grouped AS (
    SELECT
        _dq_segment,
        _dq_value IS NOT NULL AS _dq_used,
        sum(_dq_rows) AS _dq_n,
        sum(_dq_bad_rows) AS _dq_n_bad,
        sum(_dq_bads * (_dq_goods_to - _dq_goods / 2)) / nullif(sum(_dq_bads) * sum(_dq_goods), 0) AS _dq_auc
    FROM _dq_running('_dq_counts')
    GROUP BY ALL
),
-- A partition slows the sort by a quarter, even if it is a constant.
_dq_ranked(_dq_segment, _dq_bad, _dq_first, _dq_last) AS (
    SELECT NULL, _dq_bad, rank() OVER _dq_rising, cume_dist() OVER _dq_rising
    FROM _dq_to_sort(tbl, target, score, segment)
    SEMI JOIN (FROM _dq_choice WHERE _dq_way = 'sort') ON true
    WINDOW _dq_rising AS (ORDER BY _dq_value ASC NULLS LAST)
    UNION ALL
    SELECT _dq_segment, _dq_bad, rank() OVER _dq_within, cume_dist() OVER _dq_within
    FROM _dq_to_sort(tbl, target, score, segment)
    SEMI JOIN (FROM _dq_choice WHERE _dq_way = 'sort segments') ON true
    WINDOW _dq_within AS (PARTITION BY _dq_segment ORDER BY _dq_value ASC NULLS LAST)
),
_dq_classes AS (
    SELECT
        _dq_segment,
        _dq_bad,
        count(*) AS _dq_rows,
        sum(_dq_first) + round(fsum(_dq_last) * sum(count(*)) OVER (PARTITION BY _dq_segment)) AS _dq_ranks
    FROM _dq_ranked
    GROUP BY _dq_segment, _dq_bad
),
_dq_either AS (
    FROM _dq_grouped
    UNION ALL
    -- Mann and Whitney's U, from the mean of the first and last rank of each tie.
    SELECT
        _dq_segment,
        _dq_bad IS NOT NULL,
        sum(_dq_rows) AS _dq_n,
        sum(_dq_rows) FILTER (_dq_bad) AS _dq_n_bad,
        (sum(_dq_ranks) FILTER (_dq_bad) - _dq_n_bad * (_dq_n_bad + 1))
            / nullif(2 * _dq_n_bad * (_dq_n - _dq_n_bad), 0)
    FROM _dq_classes
    GROUP BY 1, 2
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
ORDER BY _dq_segment ASC NULLS LAST;

-- The rows for dq_gini to rank. One that cannot be used has a NULL _dq_bad.
CREATE OR REPLACE MACRO _dq_to_sort(_dq_from, _dq_outcomes, _dq_inputs, _dq_groups) AS TABLE
SELECT _dq_segment, _dq_value, CASE WHEN _dq_value IS NOT NULL THEN _dq_bad END AS _dq_bad
FROM _dq_scores(_dq_from, _dq_outcomes, _dq_inputs, _dq_groups, NULL);
