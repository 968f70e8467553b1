-- A number's median in each category, and the mean and count of the signed logarithms that lie near theirs.
WITH _dq_cells AS (SELECT $category AS _dq_level, $number AS _dq_x FROM $rows),
_dq_logs AS (
    SELECT *, sign(_dq_x) * ln(1 + abs(_dq_x) / $unit) AS _dq_log
    FROM _dq_cells
    WHERE abs(_dq_x) <= $largest AND (_dq_x <> 0 OR $with_zeros)
),
_dq_medians AS (
    SELECT _dq_level, median(_dq_x) AS _dq_median, median(_dq_log) AS _dq_centre, count(*) AS _dq_n
    FROM _dq_logs
    GROUP BY _dq_level
),
_dq_offsets AS (
    SELECT _dq_level, _dq_n, _dq_log - _dq_centre AS _dq_offset FROM _dq_logs JOIN _dq_medians USING (_dq_level)
),
_dq_reach AS (
    SELECT $reach * quantile_disc(abs(_dq_offset), $bulk) AS _dq_near FROM _dq_offsets WHERE _dq_n >= $few_rows
),
_dq_means AS (
    -- Whole numbers add up alike in any order, so threads make no difference.
    SELECT _dq_level, avg((_dq_offset * 1e9)::BIGINT) / 1e9 AS _dq_mean, count(*) AS _dq_close
    FROM _dq_offsets, _dq_reach
    -- Two rows are twice as far from each other as from their median.
    WHERE abs(_dq_offset) <= _dq_near * CASE WHEN _dq_n = 2 THEN 0.5 ELSE 1 END
    GROUP BY _dq_level
)
SELECT
    _dq_level AS level,
    CASE WHEN _dq_n >= $few_rows THEN _dq_median ELSE 'nan' END AS median,
    _dq_centre + coalesce(_dq_mean, 0) AS mean,
    coalesce(_dq_close, 0) AS n
FROM _dq_medians LEFT JOIN _dq_means USING (_dq_level);
