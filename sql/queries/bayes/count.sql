WITH _dq_signs AS (SELECT _dq_target, $keys FROM $rows)
SELECT sign, value, diagnosis, n FROM dq_bayes_counts('_dq_signs', _dq_target, $signs) WHERE n > 0;
