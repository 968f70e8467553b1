WITH _dq_compared AS (FROM $source WHERE $condition)
SELECT feature, n, coalesce(psi, 0), training_null_share, null_share, unseen_share
FROM $drift('_dq_compared')
ORDER BY round(psi, 9) DESC, feature;
