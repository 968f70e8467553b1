-- A row for each period of each sample. Only unseen rows have p-values.
WITH _dq_periods AS (SELECT *, {'period': period, 'sample': sample} AS part FROM _dq_studied),
_dq_counts AS (
    SELECT
        part,
        epoch(any_value(period)) AS start,
        count(*) AS rows,
        count(*) - count(bad) AS no_outcome,
        count(*) FILTER (judged) AS n,
        count(*) FILTER (judged AND bad) AS bads,
        avg(score) FILTER (judged) AS mean_score
    FROM _dq_periods
    GROUP BY part
),
_dq_tests AS (
    SELECT
        segment,
        max(p_value) FILTER (test = 'jeffreys') AS jeffreys_p,
        max(p_value) FILTER (test = 'auc') AS auc_p,
        max(baseline - statistic) FILTER (test = 'auc') AS fall
    FROM dq_rating_tests('_dq_periods', bad, score, NULL, segment := part, development := sample = 0)
    GROUP BY segment
),
_dq_drawn AS (SELECT *, {'period': $period, 'sample': $sample} AS _dq_part FROM $source WHERE $condition)
SELECT unnest(part), _dq_counts.* EXCLUDE (part), gini, gini_low, gini_high, jeffreys_p, auc_p, fall, psi, dq_flag AS shifted
FROM _dq_counts
JOIN dq_metrics('_dq_periods', bad, score, segment := part) AS m ON m.segment IS NOT DISTINCT FROM part
LEFT JOIN _dq_tests AS t ON t.segment IS NOT DISTINCT FROM part
LEFT JOIN $drift('_dq_drawn', segment := _dq_part) AS d ON d.segment IS NOT DISTINCT FROM part AND feature = 'dq_score'
ORDER BY part;
