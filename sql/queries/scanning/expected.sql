-- A check that outlives its rule must not pass for want of rows.
(_dq_rule) AS TABLE
SELECT _dq_exact(dq_given) AS dq_given, _dq_exact(dq_expected) AS dq_expected, dq_confidence
FROM $table
WHERE rule = CASE WHEN list_contains($rules::VARCHAR[], _dq_rule) THEN _dq_rule ELSE error($gone || _dq_rule) END
