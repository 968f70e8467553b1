WITH _dq_compared AS (FROM $source WHERE $condition)
SELECT feature, n, coalesce(psi, 0), training_null_share, null_share, unseen_share, coalesce(p_value, 1), dq_flag
FROM $drift('_dq_compared')
ORDER BY dq_flag DESC, round(psi, 9) DESC, feature;
