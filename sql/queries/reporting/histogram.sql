-- The share of each outcome's rows in each bin of equal width.
SELECT
    bad,
    $low + $width * greatest(least(floor((score - $low) / $width), $last), 0) AS start,
    count(*) / sum(count(*)) OVER (PARTITION BY bad) AS share
FROM _dq_scores
WHERE isfinite(score)
GROUP BY 1, 2
ORDER BY 1, 2;
