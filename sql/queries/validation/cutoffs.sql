-- The lowest cut-off that approves at least each twentieth of the rows.
WITH _dq_judged AS (FROM _dq_studied WHERE sample = $sample)
SELECT DISTINCT ON (floor(20 * approved_share + 1e-9)) *
FROM dq_cutoffs('_dq_judged', bad, score)
WHERE approved_share >= 0.05
ORDER BY approved;
