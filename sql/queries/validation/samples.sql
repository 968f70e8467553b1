SELECT
    sample,
    count(*) AS rows,
    count(*) - count(bad) AS no_outcome,
    count(bad) - count(*) FILTER (judged) AS no_score,
    count(*) FILTER (judged) AS n,
    count(*) FILTER (judged AND bad) AS bads,
    avg(score) FILTER (judged) AS mean_score,
    strftime(min(time), '%Y-%m') AS first,
    strftime(max(time), '%Y-%m') AS last,
    count(DISTINCT weight) > 1 AS is_weighted
FROM _dq_studied
GROUP BY sample
ORDER BY sample;
