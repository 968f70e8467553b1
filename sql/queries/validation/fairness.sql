-- Groups that are too small to test are pooled.
WITH _dq_decided AS (
    SELECT
        *,
        CASE
            WHEN grp IS NULL OR count(*) OVER (PARTITION BY grp) >= $fewest THEN grp::VARCHAR
            ELSE $pooled
        END AS label
    FROM _dq_studied
    WHERE sample = $sample AND flag IS NOT NULL
),
_dq_outcomes AS (
    SELECT label, count(*) FILTER (NOT bad) AS goods, count(*) FILTER (bad) AS bads, avg(score) FILTER (judged) AS mean_score
    FROM _dq_decided
    GROUP BY label
)
SELECT * EXCLUDE (label)
FROM dq_fairness('_dq_decided', label, flag, target := bad) JOIN _dq_outcomes ON grp IS NOT DISTINCT FROM label
ORDER BY n DESC, grp;
