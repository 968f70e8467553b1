-- Each distinct score, with its rows and their weight. A sum of probabilities may pass 1 by a rounding error.
SELECT least(greatest(dq_score, 0), 1) AS score, count(*) AS n, sum($weight)::DOUBLE AS weight
FROM $apply('$rows')
WHERE dq_score IS NOT NULL AND $weight > 0
GROUP BY 1
ORDER BY 1;
