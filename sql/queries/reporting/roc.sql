-- A ROC curve, thinned to the last point in each of 400 steps along it. $curve may read _dq_part.
WITH _dq_part AS (FROM _dq_scores WHERE trained = $trained)
SELECT max(fpr), max(tpr) FROM $curve GROUP BY floor(200 * (fpr + tpr)) ORDER BY ALL;
