-- A table's rows are counted by feature and key, and the training profile gives each key its bin.
-- A key that the profile lacks is a category that training never saw.
(tbl) AS TABLE
WITH _dq_drifting AS (FROM query_table(tbl)),
_dq_keys AS (
    SELECT unnest($positions) AS position, unnest($numbers) AS number, unnest($levels) AS level
    FROM $apply('_dq_drifting') AS _dq_t
),
_dq_counted AS (SELECT position, number, level, count(*) AS n FROM _dq_keys GROUP BY ALL),
_dq_bins AS (
    SELECT
        coalesce(_dq_then.position, _dq_now.position) AS position,
        coalesce(_dq_then.bin, -1) AS bin,
        bool_or(_dq_then.missing) AS missing,
        coalesce(sum(_dq_then.n), 0) AS before,
        coalesce(sum(_dq_now.n), 0) AS after,
        coalesce(sum(_dq_now.n) FILTER (_dq_then.outside IS NOT false), 0) AS outside
    FROM $profile AS _dq_then FULL JOIN _dq_counted AS _dq_now
        ON _dq_then.position = _dq_now.position AND _dq_then.number = _dq_now.number AND _dq_then.level = _dq_now.level
    GROUP BY 1, 2
),
_dq_totals AS (
    SELECT *, sum(before) OVER feature AS all_before, sum(after) OVER feature AS all_after
    FROM _dq_bins
    WINDOW feature AS (PARTITION BY position)
)
SELECT
    ($features)[position + 1] AS feature,
    sum(after)::BIGINT AS n,
    sum(_dq_evidence(before, after, all_before, all_after, 1)['iv']) FILTER (before + after > 0) AS psi,
    sum(after) FILTER (missing) / nullif(sum(after), 0) AS null_share,
    sum(before) FILTER (missing) / sum(before) AS training_null_share,
    sum(outside) / nullif(sum(after), 0) AS unseen_share
FROM _dq_totals
GROUP BY position
ORDER BY position;
