-- The bins that training rows fell in, in the card's own order within each feature.
WITH _dq_bins AS (SELECT *, row_number() OVER () AS position FROM $scorecard)
SELECT feature, sum(iv) OVER (PARTITION BY feature) AS total_iv, bin, categories, n, bad_rate, woe, points
FROM _dq_bins
WHERE n > 0 AND kind <> 'pair'
ORDER BY total_iv DESC, feature, position;
